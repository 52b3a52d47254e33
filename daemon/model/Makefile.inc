noinst_LIBRARIES += libmodel.a
libmodel_a_SOURCES = \
	daemon/model/offer.c daemon/model/offer.h \
	daemon/model/pooled.c daemon/model/pooled.h \
	daemon/model/report.c daemon/model/report.h \
	daemon/model/result.c daemon/model/result.h \
	daemon/model/ruling.h \
	daemon/model/sample.h \
	daemon/model/spec.c daemon/model/spec.h \
	daemon/model/timing.h \
	daemon/model/tolerance.c daemon/model/tolerance.h
