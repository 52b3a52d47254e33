suitesdir = $(pkgdatadir)/suites
dist_suites_DATA = deploy/suites/smoke.json deploy/suites/nightly.json \
	deploy/suites/known-failure.json deploy/suites/tpows.json deploy/suites/ggml.json

dist_bin_SCRIPTS = deploy/slurm/keval-farm

# Examples here; the Debian package also puts them where systemd looks.
systemdexamplesdir = $(pkgdatadir)/systemd
dist_systemdexamples_DATA = \
	deploy/systemd/kevald.conf deploy/systemd/kevald.service \
	deploy/systemd/keval-nightly@.service deploy/systemd/keval-nightly@.timer \
	deploy/systemd/nightly.env

prometheusdir = $(pkgdatadir)/prometheus
dist_prometheus_DATA = \
	deploy/prometheus/alertmanager.yml deploy/prometheus/alerts.yml deploy/prometheus/prometheus.yml

grafanadir = $(pkgdatadir)/grafana
dist_grafana_DATA = deploy/grafana/kevald.json

pkgconfigdir = $(datadir)/pkgconfig
pkgconfig_DATA = keval.pc
keval.pc: deploy/keval.pc.in Makefile
	$(AM_V_GEN)sed -e 's|[@]includedir@|$(includedir)|' -e 's|[@]plugindir@|$(plugindir)|' \
		-e 's|[@]VERSION@|$(VERSION)|' $(srcdir)/deploy/keval.pc.in >$@

# bash-completion loads the file that has the command's name.
completionsdir = $(datadir)/bash-completion/completions
dist_completions_DATA = deploy/completion/keval
completion_links = kevald keval-farm
install-data-hook:
	cd "$(DESTDIR)$(completionsdir)" && for name in $(completion_links); do ln -sf keval $$name; done
uninstall-hook:
	for name in $(completion_links); do rm -f "$(DESTDIR)$(completionsdir)/$$name"; done

man1_MANS = keval.1 kevald.1 keval-farm.1
keval.1: deploy/man/keval.1.in keval
kevald.1: deploy/man/kevald.1.in kevald
keval-farm.1: deploy/man/keval-farm.1.in deploy/slurm/keval-farm
$(man1_MANS): deploy/man/page.awk
	$(AM_V_GEN)PATH=".:$(srcdir)/deploy/slurm:$$PATH" $(AWK) -v version=$(VERSION) \
		-f $(srcdir)/deploy/man/page.awk $(srcdir)/deploy/man/$@.in >$@.tmp && mv $@.tmp $@

# The manual, with its examples.
install-data-local:
	$(MKDIR_P) "$(DESTDIR)$(docdir)"
	cp -R $(srcdir)/README.md $(srcdir)/docs "$(DESTDIR)$(docdir)"
	chmod -R u+w,a+rX "$(DESTDIR)$(docdir)"
	$(call remove_litter,"$(DESTDIR)$(docdir)")
uninstall-local:
	rm -rf "$(DESTDIR)$(docdir)/README.md" "$(DESTDIR)$(docdir)/docs"

# Folders that are copied whole also hold what building and testing left in them.
remove_litter = find $(1) \( -name .deps -o -name .dirstamp -o -name '*.o' -o -name __pycache__ \
	-o -name '.*_cache' -o -name '*.egg-info' \) -prune -exec rm -rf {} +
dist-hook:
	chmod -R u+w $(distdir)
	$(call remove_litter,$(distdir))

# The package is built from the tarball, in deb/.
.PHONY: deb
deb: dist
	rm -rf deb && mkdir deb && tar -C deb -xzf $(distdir).tar.gz
	cp -R deb/$(distdir)/deploy/debian deb/$(distdir)/
	cd deb/$(distdir) && env -u MAKEFLAGS -u MAKELEVEL dpkg-buildpackage --build=binary --no-sign
	rm -rf deb/$(distdir)

# A prefix that works wherever pip puts it: kevald finds plugins in its own folder, and DLPack's header
# comes along. The CUDA and ggml plugins are left out, as they suit one toolkit or build alone.
wheel_plugins = $(filter-out ggml.so,$(plugin_PROGRAMS))
.PHONY: install-for-wheel
install-for-wheel: $(bin_PROGRAMS) $(wheel_plugins) $(man1_MANS)
	@test -n "$(DESTDIR)" || { echo "$@ needs DESTDIR" >&2; exit 2; }
	$(MAKE) install-strip prefix= plugindir=/bin plugin_PROGRAMS='$(wheel_plugins)' plugin_DATA= \
		pkgconfig_DATA=
	$(MKDIR_P) "$(DESTDIR)/include/dlpack"
	$(INSTALL_DATA) $$($(COMPILE) -M $(srcdir)/kernels/abi/keval/plugin.h | grep -o '[^ ]*/dlpack\.h') \
		"$(DESTDIR)/include/dlpack"

CLEANFILES += keval.pc $(man1_MANS)
EXTRA_DIST += deploy/bootstrap deploy/debian deploy/keval.pc.in deploy/man deploy/wheel \
	pyproject.toml
