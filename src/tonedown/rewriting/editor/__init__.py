"""The editor: an encoder marks the stretches to change, and fills each with its masked-language head."""
