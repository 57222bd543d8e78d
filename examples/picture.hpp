// Writes the examples' pictures as BMP files.
#pragma once

#include <algorithm>
#include <concepts>
#include <fstream>
#include <iostream>
#include <stdexcept>
#include <string>

/// Each part runs from 0 to 1.
struct colour {
  double red, green, blue;
};

/// From black at 0, through red and yellow, to white at 1.
inline colour glow(double level) { return {3 * level, 3 * level - 1, 3 * level - 2}; }

/// `pixel(row, column)` gives each colour. Row 0 is at the top.
template <std::invocable<int, int> Pixel>
void write_picture(const std::string& path, int height, int width, Pixel pixel) {
  std::ofstream file(path, std::ios::binary);
  const int padding = width % 4; // rows take a multiple of four bytes
  const int bytes = height * (3 * width + padding);
  file << "BM";
  for (const int field : {54 + bytes, 0, 54, 40, width, height, 1 | 24 << 16, 0, bytes, 0, 0, 0, 0})
    for (int shift = 0; shift < 32; shift += 8) file.put(static_cast<char>(field >> shift));
  for (int row = height - 1; row >= 0; --row) {
    for (int column = 0; column < width; ++column) {
      const colour c = pixel(row, column);
      for (const double part : {c.blue, c.green, c.red})
        file.put(static_cast<char>(static_cast<int>(255 * std::clamp(part, 0.0, 1.0))));
    }
    file.write("\0\0\0", padding);
  }
  if (!file.flush()) throw std::runtime_error("cannot write " + path);
  std::cout << "Wrote " << path << '\n';
}
