/* XXH3-128 of each 64 KiB chunk, with the default secret. One work-group takes one chunk.

   The hash adds up the 16 stripes of a block in any order, and scrambles its sums only between blocks. So all
   blocks are summed at once, and four work-items then chain them, two lanes each. */

#define BLOCKS 64
#define STRIPES 16
#define PAIRS 4
#define CHUNK 65536UL

/* Where `keys` has eight words of the secret for each purpose. A stripe's own start at its number. */
#define SCRAMBLE 16
#define LAST_STRIPE 24
#define MERGE_LOW 32
#define MERGE_HIGH 40

#define PRIME32_1 0x9E3779B1UL
#define PRIME64_1 0x9E3779B185EBCA87UL
#define PRIME64_2 0xC2B2AE3D27D4EB4FUL

constant ulong FIRST_SUMS[8] = {0xC2B2AE3DUL,         PRIME64_1,    PRIME64_2,            0x165667B19E3779F9UL,
                                0x85EBCA77C2B2AE63UL, 0x85EBCA77UL, 0x27D4EB2F165667C5UL, PRIME32_1};

kernel void clintercept_hash(global const ulong2 *data, global const ulong *keys, global ulong *hashes, ulong first) {
    local ulong2 sums[BLOCKS * PAIRS];
    global const ulong2 *chunk = data + get_group_id(0) * (CHUNK / sizeof(ulong2));
    uint item = get_local_id(0), items = get_local_size(0);

    for (uint at = item; at < BLOCKS * PAIRS; at += items) {
        uint block = at / PAIRS, pair = at % PAIRS;
        ulong2 sum = 0;
        for (uint stripe = 0; stripe < STRIPES; stripe++) {
            uint key = block == BLOCKS - 1 && stripe == STRIPES - 1 ? LAST_STRIPE : stripe;
            ulong2 value = chunk[(block * STRIPES + stripe) * PAIRS + pair], keyed = value ^ vload2(pair, keys + key);
            sum += value.yx + (keyed & 0xFFFFFFFFUL) * (keyed >> 32);
        }
        sums[at] = sum;
    }
    barrier(CLK_LOCAL_MEM_FENCE);

    for (uint pair = item; pair < PAIRS; pair += items) {
        ulong2 sum = vload2(pair, FIRST_SUMS) + sums[pair], key = vload2(pair, keys + SCRAMBLE);
        for (uint block = 1; block < BLOCKS; block++) sum = (sum ^ sum >> 47 ^ key) * PRIME32_1 + sums[block * PAIRS + pair];
        sums[pair] = sum;
    }
    barrier(CLK_LOCAL_MEM_FENCE);

    for (uint high = item; high < 2; high += items) {
        ulong hash = high ? ~(CHUNK * PRIME64_2) : CHUNK * PRIME64_1;
        for (uint pair = 0; pair < PAIRS; pair++) {
            ulong2 keyed = sums[pair] ^ vload2(pair, keys + (high ? MERGE_HIGH : MERGE_LOW));
            hash += keyed.x * keyed.y ^ mul_hi(keyed.x, keyed.y);
        }
        hash = (hash ^ hash >> 37) * 0x165667919E3779F9UL;
        hashes[(first + get_group_id(0)) * 2 + high] = hash ^ hash >> 32;
    }
}
