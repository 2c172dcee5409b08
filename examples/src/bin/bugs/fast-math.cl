// Compensated summation. Built with -cl-fast-relaxed-math, the compensation may be simplified to zero.
kernel void careful_sum(global const float *values, global float *sums) {
    size_t item = get_global_id(0);
    float sum = 0, lost = 0;
    for (size_t other = 0; other <= item % 16; other++) {
        float term = values[item ^ other] - lost, next = sum + term;
        lost = (next - sum) - term;
        sum = next;
    }
    sums[item] = sum;
}
