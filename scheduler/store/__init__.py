"""OUT: folders, a week's versions, the holds, and the format of every stored file."""
