/* A stand-in for libhccl_plf.so, with RPing's ABI and its documented and undocumented habits. It sends nothing:
 * cards find each other through files in $FAKE_DIR, where each call and each misuse is logged too.
 *
 * -DLEVEL=0 is CANN 8.0.RC3, 1 adds payloads, 2 adds AddTargetV2, 3 has AddTargetWithCfg instead,
 * 4 adds InitWithCfg and GetCtxInfo. -DNEEDS_SIBLING leaves a symbol to libhccl.so, and -DSIBLING builds that.
 *
 *   FAKE_FAIL="Init 2"       that call returns that code      FAKE_HANG=Init    that call never returns
 *   FAKE_CRASH=GetResult     that call kills the process      FAKE_ENDLESS=1    the batch never ends
 *   FAKE_LOSS="ADDRESS 25"   percent lost to and from it      FAKE_LATE=ADDRESS every other reply is late
 *   FAKE_CUT=ADDRESS         connections to it time out       FAKE_INVALID=1    no result is valid
 *   FAKE_HOLLOW=1            Init succeeds and does nothing   FAKE_ONLY=ADDRESS only this card fails, hangs or crashes
 */
#ifdef SIBLING
int from_sibling = 1;
#else
#include <arpa/inet.h>
#include <signal.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>
#include <unistd.h>

#ifdef NEEDS_SIBLING
extern int from_sibling;
int *sibling = &from_sibling;
#endif

typedef uint32_t u32;
enum { SUCCESS, AGAIN, FAIL, PARAMETER };
enum { RC = 2, UM = 4 };
enum { RTP, CTP, UTP };
enum { SLOT = 2048, MOST_TARGETS = 128 };

typedef struct { u32 mode, port, cards, buffer_size, sl, tc; char *address; } InitAttr;
typedef struct { u32 source_port, type, sl, tc, port, length; char payload[1500]; char *source, *destination; } Target;
typedef struct { u32 sent, received, min, max, average, state, reserved[5]; } Result;
typedef struct { u32 connect_timeout; uint8_t reserved[32]; } AddConfig;
typedef struct { u32 length, transaction, transport, reserved[64]; } InitConfig;
typedef struct { u32 id, reserved[63]; } Jetty;
typedef struct { uint64_t sec, usec; } Time;
typedef struct { char source[64], destination[64]; u32 length, unused[3]; Time t[4]; u32 batch, type; char rest[40]; } Head;

_Static_assert(sizeof(InitAttr) == 32 && offsetof(InitAttr, address) == 24, "InitAttr");
_Static_assert(sizeof(Target) == 1544 && offsetof(Target, source) == 1528, "Target");
_Static_assert(sizeof(Result) == 44 && sizeof(AddConfig) == 36, "Result");
_Static_assert(sizeof(InitConfig) == 268 && sizeof(Jetty) == 256, "InitConfig");
_Static_assert(sizeof(Head) == 256 && offsetof(Head, t) == 144 && offsetof(Head, batch) == 208, "Head");

typedef struct { Target info; char address[64]; Result result; } Peer;

static struct {
    int open, connected, running, device, count;
    InitAttr attr;
    char address[64], timed_out[64], *buffer;
    Peer peers[MOST_TARGETS];
    uint64_t sent_at, settled_at;
    u32 batch, slot;
} card;

int aclrtGetDevice(int32_t *device);
const char *aclrtGetSocName(void);

static uint64_t now(void) {
    struct timeval time;
    gettimeofday(&time, NULL);
    return time.tv_sec * 1000000ull + time.tv_usec;
}

static const char *path(const char *kind, const char *name) {
    static char text[4096];
    snprintf(text, sizeof text, "%s/%s%s", getenv("FAKE_DIR"), kind, name);
    return text;
}

static void note(const char *what, const char *detail) {
    FILE *log = fopen(path("calls", ""), "a");
    fprintf(log, "%d %d %s %s\n", getpid(), card.device, what, detail);
    fclose(log);
}

#define REQUIRE(condition, code) do { if (!(condition)) { note("MISUSE", #condition); return code; } } while (0)

/* What follows the word in a variable that starts with it. */
static const char *after(const char *variable, const char *word) {
    const char *value = getenv(variable);
    size_t length = strlen(word);
    return value && !strncmp(value, word, length) && (!value[length] || value[length] == ' ') ? value + length : NULL;
}

static int inject(const char *call) {
    note(call, card.address);
    if (getenv("FAKE_ONLY") && !after("FAKE_ONLY", card.address)) return SUCCESS;
    while (after("FAKE_HANG", call)) pause();
    if (after("FAKE_CRASH", call)) raise(SIGKILL);
    return after("FAKE_FAIL", call) ? atoi(after("FAKE_FAIL", call)) : SUCCESS;
}

static int enter(const char *call, void *context) {
    int32_t device;
    REQUIRE(context == &card && card.open, PARAMETER);
    REQUIRE(!aclrtGetDevice(&device) && device == card.device, PARAMETER);
    return inject(call);
}

#define ENTER(call) do { int code = enter(call, context); if (code) return code; } while (0)

static int is_ub(void) { return strstr(aclrtGetSocName(), "Ascend950") != NULL; }

static int is_address(const char *text) {
    char raw[16];
    if (is_ub()) return strlen(text) == 32 && strspn(text, "0123456789abcdefABCDEF") == 32;
    return inet_pton(AF_INET, text, raw) == 1 || inet_pton(AF_INET6, text, raw) == 1;
}

static Peer *find(const Target *target) {
    for (int i = 0; i < card.count; i++)
        if (!strcmp(card.peers[i].address, target->destination)) return &card.peers[i];
    return NULL;
}

static int init(const char *call, u32 device, InitAttr *attr, void **context) {
    int32_t selected;
    REQUIRE(!card.batch && !card.open, FAIL);
    REQUIRE(!aclrtGetDevice(&selected) && selected == (int32_t)device, PARAMETER);
    card.device = device;
    snprintf(card.address, sizeof card.address, "%s", attr->address);
    int code = inject(call);
    if (code || getenv("FAKE_HOLLOW") || (attr->mode == 1 && !is_ub())) return code;
    REQUIRE(attr->mode == (u32)is_ub() && is_address(attr->address) && attr->port, PARAMETER);
    REQUIRE(attr->cards >= 1 && attr->cards <= 32768 && attr->buffer_size % 4096 == 0 && attr->sl < 8, PARAMETER);
    FILE *up = fopen(path("up-", card.address), "wx");
    REQUIRE(up, FAIL);
    fclose(up);
    card.attr = *attr;
    card.buffer = calloc(1, attr->buffer_size);
    card.open = 1;
    *context = &card;
    printf("chatter on standard output, with no line feed");
    fflush(stdout);
    return SUCCESS;
}

int HccnRpingInit(u32 device, InitAttr *attr, void **context) { return init("Init", device, attr, context); }

#if LEVEL >= 4
int HccnRpingInitWithCfg(u32 device, InitAttr *attr, InitConfig *config, void **context) {
    int datagram = config->transaction == UM && config->transport == UTP;
    card.connected = config->transaction == RC && (config->transport == RTP || config->transport == CTP);
    REQUIRE(config->length >= sizeof *config && (datagram || (card.connected && attr->mode == 1)), PARAMETER);
    REQUIRE(attr->mode == 0 || is_ub(), FAIL);
    int code = init("InitWithCfg", device, attr, context);
    if (card.connected) note("connected", config->transport == RTP ? "RTP" : "CTP");
    return code;
}

/* Unlike the other calls, it takes the address of the handle. */
int HccnRpingGetCtxInfo(void **handle, u32 type, Jetty **info, u32 length) {
    void *context = *handle;
    ENTER("GetCtxInfo");
    REQUIRE(is_ub(), FAIL);
    REQUIRE(type == 0 && *info && length >= sizeof **info, PARAMETER);
    **info = (Jetty){ .id = 1024 + card.device };
    return SUCCESS;
}
#endif

int HccnRpingDeinit(void *context) {
    unlink(path("up-", card.address));
    ENTER("Deinit");
    card.open = 0;
    free(card.buffer);
    return SUCCESS;
}

/* Quits at the first failure, and leaves the earlier targets added. */
static int add(u32 count, Target *targets, u32 timeout_ms) {
    REQUIRE(count >= 1 && count <= 16 && timeout_ms >= 1 && timeout_ms <= 3600000, PARAMETER);
    REQUIRE(!card.running && card.count + count <= (card.connected ? 1 : MOST_TARGETS), FAIL);
    for (Target *target = targets; target < targets + count; target++) {
        REQUIRE(target->length >= 1 && target->length <= 1500 && is_address(target->destination), PARAMETER);
        REQUIRE(target->type == card.attr.mode && target->port == card.attr.port, PARAMETER);
        REQUIRE(target->sl == card.attr.sl && target->tc == card.attr.tc, PARAMETER);
        REQUIRE(!strcmp(target->source, card.address), PARAMETER);
        if (find(target)) continue;
        if (after("FAKE_CUT", target->destination) || after("FAKE_CUT", card.address)) {
            usleep(timeout_ms * 1000);
            strcpy(card.timed_out, target->destination);
            return FAIL;
        }
        if (access(path("up-", target->destination), F_OK)) return FAIL;
        char port[16];
        snprintf(port, sizeof port, "%u", target->source_port);
        note("source-port", port);
        Peer *peer = &card.peers[card.count++];
        peer->info = *target;
        strcpy(peer->address, target->destination);
    }
    return SUCCESS;
}

int HccnRpingAddTarget(void *context, u32 count, Target *targets) {
    ENTER("AddTarget");
    return add(count, targets, 120000);
}

#if LEVEL == 2
int HccnRpingAddTargetV2(void *context, u32 count, Target *targets, AddConfig *config) {
    ENTER("AddTargetV2");
    return add(count, targets, config->connect_timeout);
}
#elif LEVEL >= 3
int HccnRpingAddTargetWithCfg(void *context, u32 count, Target *targets, AddConfig *config) {
    ENTER("AddTargetWithCfg");
    return add(count, targets, config->connect_timeout);
}
#endif

int HccnRpingGetTarget(void *context, u32 count, Target *targets, u32 *states) {
    ENTER("GetTarget");
    REQUIRE(count >= 1 && count <= 16, PARAMETER);
    for (u32 i = 0; i < count; i++)
        states[i] = find(&targets[i]) ? 0 : strcmp(card.timed_out, targets[i].destination) ? 2 : 3;
    return SUCCESS;
}

int HccnRpingRemoveTarget(void *context, u32 count, Target *targets) {
    ENTER("RemoveTarget");
    REQUIRE(count >= 1 && count <= 16 && !card.running, PARAMETER);
    for (u32 i = 0; i < count; i++) {
        Peer *peer = find(&targets[i]);
        REQUIRE(peer, FAIL);
        *peer = card.peers[--card.count];
    }
    return SUCCESS;
}

static void write_address(char *field, const char *text) {
    if (!is_ub()) strcpy(field, text);
    for (int i = 0; is_ub() && i < 16; i++) sscanf(text + 2 * i, "%2hhx", (unsigned char *)&field[i]);
}

/* Slots go on from where the last batch ended, and the target's clock is an hour ahead. */
static void store(const Peer *peer, uint64_t sent, u32 round_trip) {
    if (!card.attr.buffer_size) return;
    char *slot = card.buffer + card.slot++ % (card.attr.buffer_size / SLOT) * SLOT;
    Head head = { .length = peer->info.length, .batch = card.batch, .type = card.attr.mode };
    uint64_t arrived = sent + 3600000000ull + round_trip / 2;
    uint64_t times[4] = { sent, arrived, arrived + 7, sent + round_trip + 7 };
    for (int i = 0; i < 4; i++) head.t[i] = (Time){ times[i] / 1000000, times[i] % 1000000 };
    write_address(head.source, card.address);
    write_address(head.destination, peer->address);
    memcpy(slot, &head, sizeof head);
    memcpy(slot + sizeof head, peer->info.payload, peer->info.length);
}

/* Packet n takes 20 + 2n microseconds. */
static void ping(Peer *peer, u32 packets, u32 timeout_ms) {
    const char *loss = after("FAKE_LOSS", peer->address) ?: after("FAKE_LOSS", card.address) ?: "0";
    Result *result = &peer->result;
    *result = (Result){ .sent = packets, .min = UINT32_MAX, .state = 2 };
    for (u32 n = 0; n < packets; n++) {
        if ((n + 1) * atoi(loss) / 100 > n * atoi(loss) / 100) continue;
        int late = after("FAKE_LATE", peer->address) && n % 2;
        u32 time = 20 + 2 * n + late * timeout_ms * 1000;
        result->received++;
        store(peer, now(), time);
        if (late) continue;
        result->average = result->max ? (result->average + time) / 2 : time;
        result->min = time < result->min ? time : result->min;
        result->max = time;
    }
}

int HccnRpingBatchPingStart(void *context, u32 packets, u32 interval_ms, u32 timeout_ms) {
    ENTER("BatchPingStart");
    REQUIRE(packets && interval_ms >= 1 && interval_ms <= 999 && timeout_ms, PARAMETER);
    REQUIRE(!card.running && card.count, FAIL);
    REQUIRE(!card.attr.buffer_size || card.attr.buffer_size > (uint64_t)packets * SLOT * card.count, FAIL);
    card.running = 1;
    card.batch++;
    card.sent_at = now() + 1000ull * packets * card.count * interval_ms;
    card.settled_at = card.sent_at + 1000ull * timeout_ms;
    for (int i = 0; i < card.count; i++) ping(&card.peers[i], packets, timeout_ms);
    return SUCCESS;
}

int HccnRpingBatchPingStop(void *context) {
    card.running = 0;
    ENTER("BatchPingStop");
    return SUCCESS;
}

/* Stops saying "again" once all is sent, while the last reply is still on its way. */
int HccnRpingGetResult(void *context, u32 count, Target *targets, Result *results) {
    ENTER("GetResult");
    REQUIRE(count >= 1 && count <= 16, PARAMETER);
    if (card.running && (now() < card.sent_at || getenv("FAKE_ENDLESS"))) return AGAIN;
    for (u32 i = 0; i < count; i++) {
        Peer *peer = find(&targets[i]);
        REQUIRE(peer, FAIL);
        results[i].state = 1;
        if (!card.running || getenv("FAKE_INVALID")) continue;
        results[i] = peer->result;
        results[i].received -= now() < card.settled_at && peer->result.received;
    }
    return SUCCESS;
}

#if LEVEL >= 1
int HccnRpingGetPayload(void *context, void **buffer, u32 *length) {
    ENTER("GetPayload");
    REQUIRE(!card.connected, FAIL);
    *buffer = card.attr.buffer_size ? card.buffer : NULL;
    *length = card.attr.buffer_size;
    return SUCCESS;
}
#endif
#endif
