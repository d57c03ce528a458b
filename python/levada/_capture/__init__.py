"""`levada.capture` and LEVADA_CAPTURE."""
