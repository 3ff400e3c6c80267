"""The output folder, called OUT: its files, a week's versions, and the format of everything that is stored."""
