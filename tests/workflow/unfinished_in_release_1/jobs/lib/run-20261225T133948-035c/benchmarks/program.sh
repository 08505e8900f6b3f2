echo seconds 2
