// Prints the number of working devices. It has no kernel of its own.
#include <cstdio>

int working_devices();

int main() { std::printf("%d\n", working_devices()); }
