// The smallest source that gives a library an image for each of its architectures.
void increment(int& x) {
#pragma omp target map(x)
  ++x;
}
