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
  Shape shape, offsets;
};

class HeaderParser {
 public:
  explicit HeaderParser(const std::string& text) : text_(text) {}

  TensorEntry find(const std::string& key) {
    TensorEntry entry;
    int found = 0;
    each_member([&](const std::string& name) {
      if (name != key) return skip_value(0);
      found++;
      each_member([&](const std::string& field) {
        if (field == "dtype") entry.dtype = string();
        else if (field == "shape") entry.shape = numbers();
        else if (field == "data_offsets") entry.offsets = numbers();
        else skip_value(0);
      });
    });
    if (found != 1) throw std::runtime_error(found ? "the header lists it twice" : "the file has no such tensor");
    return entry;
  }

 private:
  [[noreturn]] void fail() const { throw std::runtime_error("the header is damaged at byte " + std::to_string(at_)); }
  char next() { if (at_ == text_.size()) fail(); return text_[at_++]; }
  static bool among(char c, const char* set) { return std::string(set).find(c) != std::string::npos; }

  char peek() {
    while (among(next(), " \t\r\n")) {}
    return text_[--at_];
  }

  bool take(char c) { return peek() == c && next(); }
  void expect(char c) { if (!take(c)) fail(); }

  template <class Visit> void each_item(char open, char close, Visit visit) {
    expect(open);
    if (take(close)) return;
    do visit(); while (take(','));
    expect(close);
  }

  template <class Visit> void each_member(Visit visit) {
    each_item('{', '}', [&] {
      const std::string name = string();
      expect(':');
      visit(name);
    });
  }

  Shape numbers() {
    Shape list;
    each_item('[', ']', [&] {
      constexpr int most_digits = 18;  // cannot overflow
      std::uint64_t value = 0;
      int digits = 0;
      for (peek(); at_ < text_.size() && among(text_[at_], "0123456789"); digits++) value = value * 10 + (next() - '0');
      if (digits == 0 || digits > most_digits) fail();
      list.push_back(value);
    });
    return list;
  }

  std::string string() {
    std::string text;
    expect('"');
    for (char c = next(); c != '"'; c = next()) text += c == '\\' ? escaped() : std::string(1, c);
    return text;
  }

  std::string escaped() {
    const char c = next();
    const std::size_t simple = std::string("\"\\/bfnrt").find(c);
    if (simple != std::string::npos) return std::string(1, "\"\\/\b\f\n\r\t"[simple]);
    if (c != 'u') fail();
    std::uint32_t code = hex();
    if (code >> 10 == 0xD800 >> 10 && text_.compare(at_, 2, "\\u") == 0) {  // a surrogate pair
      at_ += 2;
      code = 0x10000 + ((code & 0x3FF) << 10) + (hex() & 0x3FF);
    }
    const int more = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
    std::string utf8(1, static_cast<char>("\x00\xC0\xE0\xF0"[more] | code >> 6 * more));
    for (int i = more - 1; i >= 0; i--) utf8 += static_cast<char>(0x80 | (code >> 6 * i & 0x3F));
    return utf8;
  }

  std::uint32_t hex() {
    std::string digits;
    while (digits.size() < 4) {
      digits += next();
      if (!among(digits.back(), "0123456789abcdefABCDEF")) fail();
    }
    return static_cast<std::uint32_t>(std::stoul(digits, nullptr, 16));
  }

  void skip_value(int depth) {
    constexpr int deepest = 32;  // real headers nest twice
    if (depth > deepest) fail();
    switch (peek()) {
      case '{': return each_member([&](const std::string&) { skip_value(depth + 1); });
      case '[': return each_item('[', ']', [&] { skip_value(depth + 1); });
      case '"': string(); return;
    }
    while (!among(peek(), ",]}")) at_++;
  }

  const std::string& text_;
  std::size_t at_ = 0;
};

inline std::string shape_text(const Shape& shape) {
  std::string text;
  for (const std::uint64_t dimension : shape) text += (text.empty() ? "" : ", ") + std::to_string(dimension);
  return "[" + text + "]";
}

inline std::uint64_t element_count(const Shape& shape) {
  std::uint64_t count = 1;
  for (const std::uint64_t dimension : shape) count *= dimension;
  return count;
}

// Returns the file at the tensor's first byte, if the tensor has that dtype and shape and lies wholly inside the file.
inline std::ifstream open_tensor(const std::string& path, const std::string& key, const std::string& dtype, const Shape& shape,
                                 std::uint64_t element_bytes) try {
  constexpr std::uint64_t length_bytes = 8, longest_header = 100000000;  // the format's own limit
  std::ifstream file(path, std::ios::binary | std::ios::ate);
  if (!file) throw std::runtime_error("the file cannot be opened");
  const auto size = static_cast<std::uint64_t>(file.tellg());
  file.seekg(0);
  std::uint64_t length = 0;
  for (std::uint64_t i = 0; i < length_bytes; i++) length |= static_cast<std::uint64_t>(file.get() & 0xFF) << 8 * i;
  if (!file || length > size - length_bytes || length > longest_header) throw std::runtime_error("the file is cut off, or is not safetensors");
  std::string header(length, '\0');
  file.read(&header[0], static_cast<std::streamsize>(length));

  const TensorEntry entry = HeaderParser(header).find(key);
  if (entry.dtype != dtype) throw std::runtime_error("its dtype is " + entry.dtype + ", not " + dtype);
  if (entry.shape != shape) throw std::runtime_error("its shape is " + shape_text(entry.shape) + ", not " + shape_text(shape));
  const Shape& offsets = entry.offsets;
  if (offsets.size() != 2 || offsets[0] > offsets[1] || offsets[1] - offsets[0] != element_count(shape) * element_bytes) {
    throw std::runtime_error("its data_offsets do not fit its shape");
  }
  if (offsets[1] > size - length_bytes - length) throw std::runtime_error("its data ends past the end of the file");
  file.seekg(static_cast<std::streamoff>(length_bytes + length + offsets[0]));
  return file;
} catch (const std::runtime_error& error) {
  throw std::runtime_error("tensor \"" + key + "\" of " + path + ": " + error.what());
}

}  // namespace gpudiag
