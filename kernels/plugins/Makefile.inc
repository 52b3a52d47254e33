plugindir = $(pkglibdir)
