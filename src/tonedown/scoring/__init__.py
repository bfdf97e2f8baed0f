"""The Scorer, the fluency model, and the network that both stand on."""
