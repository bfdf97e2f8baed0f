"""The pack format and the packs that ship."""
