"""What this copy of Doctorial came with: its tutorials, and its extras."""
