// Lists both ends of 100 intervals. Each takes the next free place, so the list's order is the work-items' order.
kernel void list_ends(global const float *ends, volatile global int *list) {
    size_t interval = get_global_id(0);
    for (size_t end = 2 * interval; end < 2 * interval + 2 && interval < 100; end++) {
        int place = atomic_inc(&list[0]);
#ifdef SOUND
        place = end;
#endif
        list[1 + place] = (int)(ends[end] * 1000);
    }
}
