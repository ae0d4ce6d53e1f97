"""One module for each file format, and the machinery that the text formats share."""
