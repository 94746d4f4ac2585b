"""The server: the HTTP API, the pages and what runs beside them."""
