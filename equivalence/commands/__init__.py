"""What each command that compares tokenizers does, apart from parsing its options and printing."""
