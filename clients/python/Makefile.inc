EXTRA_DIST += clients/python/pyproject.toml clients/python/keval clients/python/tests
