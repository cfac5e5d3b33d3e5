/* What the library and its plug-ins share. */
#ifdef _WIN32
#define SECLI_API __declspec(dllexport)
#else
#define SECLI_API __attribute__((visibility("default")))
#endif

#include "secli.h"

#define NO_LIMIT_DB 100

/* A pointer for each channel, whose samples lie `stride` floats apart. */
void secli_process_strided(secli *, const float *const *in, float *const *out, size_t count,
                           size_t stride);
