#include "kernels/plugins/opencl_device.h"

#include "kernels/plugins/device_call.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

enum { MAX_PLATFORMS = 16, MAX_DEVICES = 64 };

static const char prelude[] =
#include "device_args.inc"
    ;

/* The file is built once for each dtype that is asked for. */
typedef struct {
    uint8_t code, bits;
    const char *name;
    cl_program program;
} dtype_build;

static dtype_build builds[] = {{kDLFloat, 64, "float64", NULL},
                               {kDLFloat, 32, "float32", NULL},
                               {kDLFloat, 16, "float16", NULL},
                               {kDLBfloat, 16, "bfloat16", NULL},
                               {KEVAL_DL_FLOAT8_E4M3FN, 8, "float8_e4m3fn", NULL},
                               {KEVAL_DL_FLOAT8_E5M2, 8, "float8_e5m2", NULL},
                               {kDLInt, 64, "int64", NULL},
                               {kDLInt, 32, "int32", NULL},
                               {kDLInt, 16, "int16", NULL},
                               {kDLInt, 8, "int8", NULL},
                               {kDLUInt, 64, "uint64", NULL},
                               {kDLUInt, 32, "uint32", NULL},
                               {kDLUInt, 16, "uint16", NULL},
                               {kDLUInt, 8, "uint8", NULL},
                               {KEVAL_DL_BOOL, 8, "bool", NULL}};

int kv_opencl_refuse(keval_call *call, int code, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(call->message, sizeof call->message, format, arguments);
    va_end(arguments);
    return code;
}

typedef struct {
    char text[256];
} device_text;

static device_text ask(cl_device_id id, cl_device_info what) {
    device_text answer = {""};
    clGetDeviceInfo(id, what, sizeof answer.text - 1, answer.text, NULL);
    return answer;
}

static cl_device_id find_device(cl_device_type type) {
    const char *wanted = getenv("KEVAL_OPENCL_DEVICE");
    cl_platform_id platforms[MAX_PLATFORMS];
    cl_uint platform_count = 0;
    clGetPlatformIDs(MAX_PLATFORMS, platforms, &platform_count);
    for (cl_uint p = 0; p < platform_count && p < MAX_PLATFORMS; p++) {
        cl_device_id devices[MAX_DEVICES];
        cl_uint count = 0;
        clGetDeviceIDs(platforms[p], type, MAX_DEVICES, devices, &count);
        for (cl_uint d = 0; d < count && d < MAX_DEVICES; d++)
            if (!wanted || strcasestr(ask(devices[d], CL_DEVICE_NAME).text, wanted))
                return devices[d];
    }
    return NULL;
}

const kv_opencl_device *kv_opencl_open(void) {
    static kv_opencl_device device;
    if (device.queue)
        return &device;
    setenv("POCL_SIGFPE_HANDLER", "0", 0); /* or PoCL hides a kernel's traps */
    device.id = find_device(CL_DEVICE_TYPE_GPU | CL_DEVICE_TYPE_ACCELERATOR);
    if (!device.id && !(device.id = find_device(CL_DEVICE_TYPE_ALL)))
        return NULL;
    snprintf(device.description, sizeof device.description, "%.160s, OpenCL driver %.70s",
             ask(device.id, CL_DEVICE_NAME).text, ask(device.id, CL_DRIVER_VERSION).text);
    device.context = clCreateContext(NULL, 1, &device.id, NULL, NULL, NULL);
    if (device.context)
        device.queue =
            clCreateCommandQueue(device.context, device.id, CL_QUEUE_PROFILING_ENABLE, NULL);
    return device.queue ? &device : NULL;
}

/* Read once, so that every dtype of a job sees the same text. NULL with errno set. */
static const char *read_source(const char *path) {
    static char *source;
    FILE *file = source ? NULL : fopen(path, "re");
    if (file) {
        errno = ENODATA;
        if (getdelim(&source, &(size_t){0}, '\0', file) < 0) {
            free(source);
            source = NULL;
        }
        fclose(file);
    }
    return source && strncmp(source, "\xef\xbb\xbf", 3) == 0 ? source + 3 : source;
}

/* The whole log is printed, and its first error becomes the message. */
static int explain_build(const kv_opencl_device *device, cl_program program, keval_call *call,
                         cl_int status) {
    size_t size = 0;
    clGetProgramBuildInfo(program, device->id, CL_PROGRAM_BUILD_LOG, 0, NULL, &size);
    char *log = calloc(size + 1, 1);
    kv_opencl_refuse(call, 0, "%s doesn't build: OpenCL error %d", call->argument, status);
    if (log) {
        clGetProgramBuildInfo(program, device->id, CL_PROGRAM_BUILD_LOG, size, log, NULL);
        fputs(log, stderr);
    }
    for (char *rest = log, *line; (line = strsep(&rest, "\n"));)
        if (strstr(line, "error")) {
            kv_opencl_refuse(call, 0, "the file doesn't build: %s", line);
            break;
        }
    free(log);
    return KEVAL_UNAVAILABLE;
}

/* A file that ends its choice of types with `#else` would take these for another, unless it knows
 * of them: the first release had none of them. */
static bool must_be_named(const dtype_build *dtype) {
    return dtype->code == kDLUInt && dtype->bits > 8;
}

static int build(const kv_opencl_device *device, dtype_build *dtype, keval_call *call) {
    if (!*call->argument)
        return kv_opencl_refuse(call, KEVAL_UNAVAILABLE,
                                "name the kernels' file, as in --plugin cl=opencl.so,kernels.cl");
    const char *source = read_source(call->argument);
    if (!source)
        return kv_opencl_refuse(call, KEVAL_UNAVAILABLE, "can't read %s: %s", call->argument,
                                strerror(errno));
    if (must_be_named(dtype) && !strstr(source, dtype->name))
        return kv_opencl_refuse(call, KEVAL_UNSUPPORTED, "%s doesn't mention %s", call->argument,
                                dtype->name);
    char names[512];
    const char *file = basename(call->argument);
    snprintf(names, sizeof names,
             "#define KEVAL_DTYPE_%s 1\n#define KEVAL_NAME(op) op##_%s\n#line 1 \"%.*s\"\n",
             dtype->name, dtype->name, (int)strcspn(file, "\"\\\n"), file);
    cl_int status;
    cl_program program = clCreateProgramWithSource(
        device->context, 3, (const char *[]){prelude, names, source}, NULL, &status);
    if (status == CL_SUCCESS)
        status =
            clBuildProgram(program, 1, &device->id, getenv("KEVAL_OPENCL_OPTIONS"), NULL, NULL);
    if (status != CL_SUCCESS) {
        int code = explain_build(device, program, call, status);
        clReleaseProgram(program);
        return code;
    }
    dtype->program = program;
    return KEVAL_OK;
}

static dtype_build *build_of(DLDataType type) {
    for (size_t i = 0; i < sizeof builds / sizeof *builds; i++)
        if (builds[i].code == type.code && builds[i].bits == type.bits)
            return &builds[i];
    return NULL;
}

typedef struct {
    char text[256 + KEVAL_MAX_TENSORS * sizeof "_float8_e4m3fn"];
} kernel_name;

static void append(kernel_name *name, const char *word) {
    size_t length = strlen(name->text);
    snprintf(name->text + length, sizeof name->text - length, "%s%s", length ? "_" : "", word);
}

/* Tensors that all have one dtype name it once. */
static void append_dtypes(kernel_name *name, const DLTensor *tensors, int count) {
    bool are_alike = true;
    for (int i = 1; i < count; i++)
        are_alike &= keval_same_dtype(tensors[i].dtype, tensors->dtype);
    for (int i = 0; i < count && (i == 0 || !are_alike); i++)
        append(name, build_of(tensors[i].dtype)->name);
}

/* A call that isn't plain spells out its dtypes, so that it never reaches a plain call's kernel.
 */
static kernel_name name_kernel(const keval_call *call) {
    kernel_name name = {""};
    append(&name, call->op);
    const dtype_build *plain = build_of(keval_job_dtype(call));
    if (plain && strcmp(call->op, "cast") == 0) {
        append(&name, "to");
        append(&name, build_of(call->outputs->dtype)->name);
    }
    if (plain) {
        append(&name, plain->name);
        return name;
    }
    append_dtypes(&name, call->inputs, call->input_count);
    append(&name, "to");
    append_dtypes(&name, call->outputs, call->output_count);
    return name;
}

int kv_opencl_find_kernel(const kv_opencl_device *device, keval_call *call, cl_kernel *kernel) {
    for (int i = 0; i < keval_tensor_count(call); i++)
        if (!build_of(keval_tensor_at(call, i)->dtype))
            return kv_opencl_refuse(call, KEVAL_UNSUPPORTED, "opencl.so doesn't know this dtype");
    dtype_build *dtype =
        build_of(keval_tensor_at(call, call->input_count ? call->input_count - 1 : 0)->dtype);
    int code = dtype->program ? KEVAL_OK : build(device, dtype, call);
    if (code != KEVAL_OK)
        return code;

    kernel_name name = name_kernel(call);
    cl_int status;
    *kernel = clCreateKernel(dtype->program, name.text, &status);
    if (status == CL_INVALID_KERNEL_NAME)
        return kv_opencl_refuse(call, KEVAL_UNSUPPORTED, "%s has no kernel %s", call->argument,
                                name.text);
    if (status != CL_SUCCESS)
        return kv_opencl_refuse(call, KEVAL_UNAVAILABLE, "can't create %s: OpenCL error %d",
                                name.text, status);
    return KEVAL_OK;
}
