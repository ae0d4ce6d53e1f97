"""Results as data, and the text, JSON and HTML views of them."""
