"""What each page of the site shows, worked out from the store."""
