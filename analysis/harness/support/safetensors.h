// Opens one tensor of a safetensors file: a 64-bit length, a JSON header of that length, then the data.
// It needs no CUDA, trusts no number in the file, and throws std::runtime_error.
#pragma once

#include <cstdint>
#include <fstream>
#include <stdexcept>
#include <string>
#include <vector>

namespace gpudiag {

using Shape = std::vector<std::uint64_t>;

struct TensorEntry {
  std::string dtype;
  Shape shape;
  Shape offsets;
};

class HeaderParser {
 public:
  explicit HeaderParser(const std::string& text) : text_(text) {}

  TensorEntry find(const std::string& key) {
    TensorEntry entry;
    int found = 0;
    each_member([&](const std::string& name) {
      if (name == key) {
        entry = read_entry();
        found++;
      } else {
        skip_value(0);
      }
    });
    if (found == 0) throw std::runtime_error("the file has no such tensor");
    if (found > 1) throw std::runtime_error("the header lists it twice");
    return entry;
  }

 private:
  [[noreturn]] void fail() const {
    throw std::runtime_error("the header is damaged at byte " + std::to_string(position_));
  }

  static bool is_one_of(char c, const std::string& set) { return set.find(c) != std::string::npos; }

  // The character at the position, which must not be the end.
  char current() const {
    if (position_ == text_.size()) fail();
    return text_[position_];
  }

  char next() {
    const char c = current();
    position_++;
    return c;
  }

  void skip_space() {
    while (is_one_of(current(), " \t\r\n")) position_++;
  }

  char peek() {
    skip_space();
    return current();
  }

  bool accept(char c) {
    if (peek() != c) return false;
    position_++;
    return true;
  }

  void expect(char c) {
    if (!accept(c)) fail();
  }

  template <class Visit>
  void each_item(char open, char close, Visit visit) {
    expect(open);
    if (accept(close)) return;
    do {
      visit();
    } while (accept(','));
    expect(close);
  }

  template <class Visit>
  void each_member(Visit visit) {
    each_item('{', '}', [&] {
      const std::string name = read_string();
      expect(':');
      visit(name);
    });
  }

  TensorEntry read_entry() {
    TensorEntry entry;
    each_member([&](const std::string& field) {
      if (field == "dtype") {
        entry.dtype = read_string();
      } else if (field == "shape") {
        entry.shape = read_numbers();
      } else if (field == "data_offsets") {
        entry.offsets = read_numbers();
      } else {
        skip_value(0);
      }
    });
    return entry;
  }

  Shape read_numbers() {
    Shape list;
    each_item('[', ']', [&] { list.push_back(read_number()); });
    return list;
  }

  std::uint64_t read_number() {
    constexpr std::size_t max_digits = 18;  // cannot overflow
    skip_space();
    std::string digits;
    while (is_one_of(current(), "0123456789")) digits += next();
    if (digits.empty() || digits.size() > max_digits) fail();
    return std::stoull(digits);
  }

  std::string read_string() {
    std::string text;
    expect('"');
    for (char c = next(); c != '"'; c = next()) {
      if (c == '\\') {
        text += read_escape();
      } else {
        text += c;
      }
    }
    return text;
  }

  // Reads what follows a backslash.
  std::string read_escape() {
    switch (next()) {
      case '"': return "\"";
      case '\\': return "\\";
      case '/': return "/";
      case 'b': return "\b";
      case 'f': return "\f";
      case 'n': return "\n";
      case 'r': return "\r";
      case 't': return "\t";
      case 'u': return to_utf8(read_code_point());
      default: fail();
    }
  }

  std::uint32_t read_code_point() {
    const std::uint32_t first = read_hex();
    const bool is_high_surrogate = first >= 0xD800 && first < 0xDC00;
    if (!is_high_surrogate || text_.compare(position_, 2, "\\u") != 0) return first;
    position_ += 2;
    const std::uint32_t second = read_hex();
    return 0x10000 + ((first & 0x3FF) << 10) + (second & 0x3FF);
  }

  std::uint32_t read_hex() {
    std::string digits;
    while (digits.size() < 4) {
      digits += next();
      if (!is_one_of(digits.back(), "0123456789abcdefABCDEF")) fail();
    }
    return static_cast<std::uint32_t>(std::stoul(digits, nullptr, 16));
  }

  static std::string to_utf8(std::uint32_t code) {
    const auto lead = [&](std::uint32_t prefix, int shift) { return static_cast<char>(prefix | (code >> shift)); };
    const auto continuation = [&](int shift) { return static_cast<char>(0x80 | ((code >> shift) & 0x3F)); };
    if (code < 0x80) return {lead(0x00, 0)};
    if (code < 0x800) return {lead(0xC0, 6), continuation(0)};
    if (code < 0x10000) return {lead(0xE0, 12), continuation(6), continuation(0)};
    return {lead(0xF0, 18), continuation(12), continuation(6), continuation(0)};
  }

  void skip_value(int depth) {
    constexpr int max_depth = 32;  // real headers nest twice
    if (depth > max_depth) fail();
    switch (peek()) {
      case '{':
        each_member([&](const std::string&) { skip_value(depth + 1); });
        break;
      case '[':
        each_item('[', ']', [&] { skip_value(depth + 1); });
        break;
      case '"':
        read_string();
        break;
      default:  // a number, true, false or null
        while (!is_one_of(peek(), ",]}")) position_++;
    }
  }

  const std::string& text_;
  std::size_t position_ = 0;
};

inline std::string shape_text(const Shape& shape) {
  std::string text;
  for (const std::uint64_t dimension : shape) {
    if (!text.empty()) text += ", ";
    text += std::to_string(dimension);
  }
  return "[" + text + "]";
}

inline std::uint64_t element_count(const Shape& shape) {
  std::uint64_t count = 1;
  for (const std::uint64_t dimension : shape) count *= dimension;
  return count;
}

// Reads from the start of the file, and leaves it at the start of the data.
inline std::string read_header(std::ifstream& file, std::uint64_t file_bytes) {
  constexpr std::uint64_t length_bytes = 8;
  constexpr std::uint64_t max_header_bytes = 100000000;  // the format's own limit
  std::uint64_t length = 0;
  for (std::uint64_t i = 0; i < length_bytes; i++) {
    const auto byte = static_cast<std::uint64_t>(file.get() & 0xFF);
    length |= byte << (8 * i);
  }
  if (!file || length > file_bytes - length_bytes || length > max_header_bytes) {
    throw std::runtime_error("the file is cut off, or is not safetensors");
  }
  std::string header(length, '\0');
  file.read(&header[0], static_cast<std::streamsize>(length));
  return header;
}

inline void check_entry(const TensorEntry& entry, const std::string& dtype, const Shape& shape,
                        std::uint64_t element_bytes) {
  if (entry.dtype != dtype) {
    throw std::runtime_error("its dtype is " + entry.dtype + ", not " + dtype);
  }
  if (entry.shape != shape) {
    throw std::runtime_error("its shape is " + shape_text(entry.shape) + ", not " + shape_text(shape));
  }
  const Shape& offsets = entry.offsets;
  const bool is_range = offsets.size() == 2 && offsets[0] <= offsets[1];
  if (!is_range || offsets[1] - offsets[0] != element_count(shape) * element_bytes) {
    throw std::runtime_error("its data_offsets do not fit its shape");
  }
}

// Returns the file at the tensor's first byte, if the tensor has that dtype and shape and lies wholly inside the file.
inline std::ifstream open_tensor(const std::string& path, const std::string& key, const std::string& dtype,
                                 const Shape& shape, std::uint64_t element_bytes) try {
  std::ifstream file(path, std::ios::binary | std::ios::ate);
  if (!file) throw std::runtime_error("the file cannot be opened");
  const auto file_bytes = static_cast<std::uint64_t>(file.tellg());
  file.seekg(0);

  const std::string header = read_header(file, file_bytes);
  const TensorEntry entry = HeaderParser(header).find(key);
  check_entry(entry, dtype, shape, element_bytes);

  const auto data_start = static_cast<std::uint64_t>(file.tellg());
  if (entry.offsets[1] > file_bytes - data_start) {
    throw std::runtime_error("its data ends past the end of the file");
  }
  file.seekg(static_cast<std::streamoff>(data_start + entry.offsets[0]));
  return file;
} catch (const std::runtime_error& error) {
  throw std::runtime_error("tensor \"" + key + "\" of " + path + ": " + error.what());
}

}  // namespace gpudiag
