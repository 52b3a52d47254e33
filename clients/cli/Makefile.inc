bin_PROGRAMS += keval
keval_SOURCES = \
	clients/cli/commands/cells.c \
	clients/cli/commands/changes.c \
	clients/cli/commands/check.c \
	clients/cli/commands/commands.h \
	clients/cli/commands/compare.c \
	clients/cli/commands/history.c \
	clients/cli/commands/morning.c \
	clients/cli/commands/ops.c \
	clients/cli/commands/path.c \
	clients/cli/commands/rulings.c \
	clients/cli/commands/run.c \
	clients/cli/commands/serve.c \
	clients/cli/commands/shrink.c \
	clients/cli/commands/submit.c \
	clients/cli/commands/transfer.c \
	clients/cli/commands/views.h \
	clients/cli/daemon.c clients/cli/daemon.h \
	clients/cli/definition.c clients/cli/definition.h \
	clients/cli/exec.c clients/cli/exec.h \
	clients/cli/file_job.c clients/cli/file_job.h \
	clients/cli/files.c clients/cli/files.h \
	clients/cli/http.c clients/cli/http.h \
	clients/cli/json.c clients/cli/json.h \
	clients/cli/judge.c clients/cli/judge.h \
	clients/cli/local.c clients/cli/local.h \
	clients/cli/main.c \
	clients/cli/offer.c clients/cli/offer.h \
	clients/cli/options.c clients/cli/options.h \
	clients/cli/process.c clients/cli/process.h \
	clients/cli/push.c clients/cli/push.h \
	clients/cli/recording.c clients/cli/recording.h \
	clients/cli/report.h \
	clients/cli/report_job.c \
	clients/cli/report_replay.c \
	clients/cli/report_run.c \
	clients/cli/session.c clients/cli/session.h \
	clients/cli/spec.c clients/cli/spec.h \
	clients/cli/suite.c clients/cli/suite.h \
	clients/cli/table.c clients/cli/table.h \
	clients/cli/task.c clients/cli/task.h \
	clients/cli/tensors/archives.h \
	clients/cli/tensors/npz.c \
	clients/cli/tensors/safetensors.c \
	clients/cli/tensors/tensor_file.c clients/cli/tensors/tensor_file.h \
	clients/cli/tensors/tensor_info.c clients/cli/tensors/tensor_info.h \
	clients/cli/terminal.c clients/cli/terminal.h \
	clients/cli/uploads.c clients/cli/uploads.h
keval_LDADD = libwire.a libtensor.a libbase.a $(CURL_LIBS) $(JANSSON_LIBS) $(ZIP_LIBS) -lm
