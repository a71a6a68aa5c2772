"""What a process is, apart from how it was stated and how questions about it are answered."""
