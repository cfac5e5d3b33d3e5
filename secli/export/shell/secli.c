/* Gathers samples into hops for the generated code. `paths.h` is generated with it. */
#include <math.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "shell.h"

enum { FILLED, KEPT_SHARE, LIVE, CONTROLS };
enum { ALIGNMENT = 64 };
static const float LOUDEST = 16777216.0f;

typedef void step_function(const float *, float *, const float *, float *, int64_t, float);
typedef void run_function(const void *const *, float *, const float *, float *, int64_t,
                          const float *);

struct path {
    int level, rate, channels, hop, latency;
    size_t state_floats;
    run_function *run;
    const void *const *table;
};

/* Defines `paths`, with the highest levels of the CPU first. */
#include "paths.h"

struct secli {
    const struct path *path;
    float controls[CONTROLS];
    float *state;
    float *given; /* a hop for each channel */
    float *made;  /* for each channel, a hop and then the probability of speech */
    int filled, silent_hops;
};

#ifdef __x86_64__
#include <cpuid.h>

/* 1 for AVX2 with FMA, and 2 for AVX-512, if the system also saves their registers. */
static int cpu_level(void) {
    const unsigned basic = bit_OSXSAVE | bit_AVX | bit_FMA;
    unsigned a, b, c, d, saved;
    if (!__get_cpuid(1, &a, &b, &c, &d) || (c & basic) != basic) return 0;
    __asm__("xgetbv" : "=a"(saved), "=d"(d) : "c"(0));
    if ((saved & 0x06) != 0x06 || !__get_cpuid_count(7, 0, &a, &b, &c, &d)) return 0;
    if (!(b & bit_AVX2)) return 0;
    const unsigned wide = bit_AVX512F | bit_AVX512DQ | bit_AVX512VL;
    return (b & wide) == wide && (saved & 0xe0) == 0xe0 ? 2 : 1;
}
#else
static int cpu_level(void) { return 0; }
#endif

static size_t floats_of(const struct path *path) {
    return path->state_floats + (size_t)path->channels * (2 * path->hop + 1);
}

secli *secli_create(int rate, int channels) {
    const int level = cpu_level();
    for (const struct path *path = paths; path < paths + sizeof paths / sizeof *paths; path++) {
        if (path->level > level || path->rate != rate || path->channels != channels) continue;
        secli *self = malloc(sizeof *self + ALIGNMENT + floats_of(path) * sizeof(float));
        if (!self) return NULL;
        char *after = (char *)(self + 1);
        *self = (secli){path, {[FILLED] = path->hop, [LIVE] = 1}};
        self->state = (float *)(after + -(uintptr_t)after % ALIGNMENT);
        self->given = self->state + path->state_floats;
        self->made = self->given + channels * path->hop;
        secli_reset(self);
        return self;
    }
    return NULL;
}

void secli_reset(secli *self) {
    memset(self->state, 0, floats_of(self->path) * sizeof(float));
    self->filled = 0;
    self->silent_hops = self->path->latency / self->path->hop;
}

void secli_process_strided(secli *self, const float *const *in, float *const *out, size_t count,
                           size_t stride) {
    const struct path *path = self->path;
    const int hop = path->hop, channels = path->channels;
    for (size_t done = 0; done < count;) {
        const size_t room = hop - self->filled, step = count - done < room ? count - done : room;
        /* Every input is read before any output is written, since they may be one buffer. */
        for (int channel = 0; channel < channels; channel++) {
            float *given = self->given + channel * hop + self->filled;
            for (size_t at = 0; at < step; at++) {
                const float sample = in[channel][(done + at) * stride];
                given[at] = fabsf(sample) <= LOUDEST ? sample : 0;
            }
        }
        for (int channel = 0; channel < channels; channel++) {
            const float *made = self->made + channel * (hop + 1) + self->filled;
            for (size_t at = 0; at < step; at++)
                out[channel][(done + at) * stride] = self->silent_hops ? 0 : made[at];
        }
        done += step;
        if ((self->filled += step) == hop) {
            path->run(path->table, self->state, self->given, self->made, 1, self->controls);
            self->filled = 0;
            self->silent_hops -= self->silent_hops > 0;
        }
    }
}

void secli_process(secli *self, const float *in, float *out, size_t count) {
    if (!count) return;
    const float *const ins[] = {in, in + 1};
    float *const outs[] = {out, out + 1};
    secli_process_strided(self, ins, outs, count, self->path->channels);
}

int secli_latency(const secli *self) { return self->path->latency; }

void secli_set_limit(secli *self, float limit_db) {
    self->controls[KEPT_SHARE] = limit_db < NO_LIMIT_DB ? powf(10, fmaxf(limit_db, 0) / -20) : 0;
}

float secli_speech_probability(const secli *self) {
    const int hop = self->path->hop;
    return fmaxf(self->made[hop], self->made[self->path->channels * (hop + 1) - 1]);
}

void secli_destroy(secli *self) { free(self); }
