libhttp_a_SOURCES += \
	daemon/http/history/cursor.c daemon/http/history/cursor.h \
	daemon/http/history/export.c \
	daemon/http/history/handlers.h \
	daemon/http/history/import.c \
	daemon/http/history/listing.c \
	daemon/http/history/monitoring.c \
	daemon/http/history/question.c daemon/http/history/question.h \
	daemon/http/history/replies.c \
	daemon/http/history/routes.c \
	daemon/http/history/rulings.c \
	daemon/http/history/run_reports.c
