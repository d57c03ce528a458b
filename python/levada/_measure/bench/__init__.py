"""`levada.bench`, and the commands `levada bench` and `levada compare`."""
