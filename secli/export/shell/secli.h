/* Takes the noise out of speech. Made by `secli export`, with the model inside the library.
 *
 * Rates built in: @RATES@ Hz.
 * A denoiser serves one recording, and one thread at a time. Several can run side by side.
 */
#ifndef SECLI_H
#define SECLI_H

#include <stddef.h>

#ifndef SECLI_API
#define SECLI_API
#endif

#ifdef __cplusplus
extern "C" {
#endif

typedef struct secli secli;

/* For 1 or 2 channels. NULL if that rate is not built in, or memory runs out. */
SECLI_API secli *secli_create(int rate, int channels);

/* Takes `count` samples of each channel, interleaved, with full scale at 1, and gives as many,
 * `secli_latency` samples late. `out` may be `in`. Samples that are not finite count as zero.
 * It neither allocates nor locks. */
SECLI_API void secli_process(secli *denoiser, const float *in, float *out, size_t count);

/* In samples of each channel. */
SECLI_API int secli_latency(const secli *denoiser);

/* The most attenuation, in decibels. 100 or more is no limit, as at the start. */
SECLI_API void secli_set_limit(secli *denoiser, float limit_db);

/* Of the latest frame, from 0 to 1. */
SECLI_API float secli_speech_probability(const secli *denoiser);

/* Starts a new recording. The limit stays. */
SECLI_API void secli_reset(secli *denoiser);

SECLI_API void secli_destroy(secli *denoiser);

#ifdef __cplusplus
}
#endif

#endif
