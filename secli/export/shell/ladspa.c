/* The library as two LADSPA plug-ins. The structures follow version 1.1 of that interface. */
#include <limits.h>
#include <stdlib.h>

#include "shell.h"

enum { INPUT = 0x1, OUTPUT = 0x2, CONTROL = 0x4, AUDIO = 0x8 };
enum { BOUNDED = 0x3, DEFAULT_MAXIMUM = 0x140, HARD_REAL_TIME = 0x4 };
/* The controls come first, and then an input and an output for each channel. */
enum { LIMIT, LATENCY, FIRST_AUDIO, MOST_PORTS = FIRST_AUDIO + 4 };

struct range { int hints; float lowest, highest; };

struct descriptor {
    unsigned long id;
    const char *label;
    int properties;
    const char *name, *maker, *copyright;
    unsigned long port_count;
    const int *port_kinds;
    const char *const *port_names;
    const struct range *port_ranges;
    void *implementation_data;
    void *(*instantiate)(const struct descriptor *, unsigned long rate);
    void (*connect_port)(void *, unsigned long port, float *);
    void (*activate)(void *);
    void (*run)(void *, unsigned long count);
    void (*run_adding)(void *, unsigned long count);
    void (*set_run_adding_gain)(void *, float);
    void (*deactivate)(void *);
    void (*cleanup)(void *);
};

struct plugin { secli *denoiser; float *ports[MOST_PORTS]; };

static void *instantiate(const struct descriptor *descriptor, unsigned long rate) {
    struct plugin *self = rate <= INT_MAX ? calloc(1, sizeof *self) : NULL;
    const int channels = (descriptor->port_count - FIRST_AUDIO) / 2;
    if (self && (self->denoiser = secli_create(rate, channels))) return self;
    free(self);
    return NULL;
}

static void connect_port(void *self, unsigned long port, float *place) {
    if (port < MOST_PORTS) ((struct plugin *)self)->ports[port] = place;
}

static void activate(void *self) { secli_reset(((struct plugin *)self)->denoiser); }

static void run(void *handle, unsigned long count) {
    struct plugin *self = handle;
    float **ports = self->ports, **audio = ports + FIRST_AUDIO;
    if (ports[LIMIT]) secli_set_limit(self->denoiser, *ports[LIMIT]);
    if (ports[LATENCY]) *ports[LATENCY] = secli_latency(self->denoiser);
    const float *const in[] = {audio[0], audio[2]};
    float *const out[] = {audio[1], audio[3]};
    secli_process_strided(self->denoiser, in, out, count, 1);
}

static void cleanup(void *self) {
    secli_destroy(((struct plugin *)self)->denoiser);
    free(self);
}

static const int kinds[MOST_PORTS] = {CONTROL | INPUT, CONTROL | OUTPUT, AUDIO | INPUT,
                                      AUDIO | OUTPUT,  AUDIO | INPUT,    AUDIO | OUTPUT};
static const struct range ranges[MOST_PORTS] = {{BOUNDED | DEFAULT_MAXIMUM, 0, NO_LIMIT_DB}};
static const char *const mono[] = {"Limit (dB)", "latency", "Input", "Output"};
static const char *const stereo[] = {"Limit (dB)", "latency", "Input L",
                                     "Output L",   "Input R", "Output R"};

#define PLUGIN(number, ports)                                                                 \
    {.id = number, .label = "secli_" #ports, .properties = HARD_REAL_TIME,                    \
     .name = "secli speech denoiser (" #ports ")", .maker = "secli", .copyright = "MIT",      \
     .port_count = sizeof ports / sizeof *ports, .port_kinds = kinds, .port_names = ports,    \
     .port_ranges = ranges, .instantiate = instantiate, .connect_port = connect_port,         \
     .activate = activate, .run = run, .cleanup = cleanup}

/* The numbers are not registered. Hosts should go by file and label. */
static const struct descriptor plugins[] = {PLUGIN(0x5ec110, mono), PLUGIN(0x5ec111, stereo)};

SECLI_API const struct descriptor *ladspa_descriptor(unsigned long index) {
    return index < sizeof plugins / sizeof *plugins ? plugins + index : NULL;
}
