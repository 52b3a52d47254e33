suitesdir = $(pkgdatadir)/suites
dist_suites_DATA = deploy/suites/smoke.json deploy/suites/nightly.json
