"""`levada tune`: the search for faster recipes, and the upkeep of the database of winners."""
