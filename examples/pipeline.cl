// Counts the steps in which each number's Collatz sequence reaches 1.
kernel void count_steps(global const uint *numbers, global uint *steps) {
  uint count = 0;
  for (ulong n = numbers[get_global_id(0)]; n > 1; count++)
    n = n % 2 ? 3 * n + 1 : n / 2;
  steps[get_global_id(0)] = count;
}
