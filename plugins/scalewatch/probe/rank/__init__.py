"""What each rank does, from meeting the others to writing a case's result."""
