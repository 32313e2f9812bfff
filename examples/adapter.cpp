// A subject with no library at all. Its tokenizer is a stand-in: each byte is its own id.
//   c++ -O2 -o adapter examples/adapter.cpp
//   equivalence check examples/bytes.tiktoken --pattern gpt2 --against cmd:./adapter
#include <iostream>
#include <string>
#include <vector>

// Call your tokenizer here.
std::vector<unsigned> encode(const std::string& text) {
  std::vector<unsigned> ids;
  for (unsigned char byte : text) ids.push_back(byte);
  return ids;
}

// The JSON string that opens at line[at], as UTF-8. Leaves `at` just past it. A JSON library replaces this.
std::string read_string(const std::string& line, size_t& at) {
  auto unit = [&] { at += 4; return std::stoul(line.substr(at - 3, 4), nullptr, 16); };
  std::string text;
  while (line[++at] != '"') {
    unsigned long c = line[at];
    if (c == '\\') c = line[++at] == 'u' ? unit() : "\b\f\n\r\t\"\\/"[std::string("bfnrt\"\\/").find(line[at])];
    if (c >> 10 == 0x36) at += 2, c = 0x10000 + (c << 10 & 0xFFC00) + (unit() & 0x3FF);  // a surrogate pair
    int more = (c >= 0x80) + (c >= 0x800) + (c >= 0x10000);
    text += char("\x00\xC0\xE0\xF0"[more] | c >> 6 * more);
    while (more--) text += char(0x80 | (c >> 6 * more & 0x3F));
  }
  return ++at, text;
}

int main() {
  for (std::string line; std::getline(std::cin, line);) {
    size_t at = line.find("\"texts\": [");
    if (at == line.npos) {  // `load`: with one fixed vocabulary there is nothing to do
      std::cout << R"({"name": "bytes", "version": "1.0", "features": []})" << std::endl;
      continue;
    }
    std::string results;
    for (at = line.find('[', at); line[at = line.find_first_of("\"]", at)] == '"';) {
      std::string ids;
      for (unsigned id : encode(read_string(line, at))) ids += (ids.empty() ? "" : ",") + std::to_string(id);
      results += (results.empty() ? "[" : ",[") + ids + "]";
    }
    std::cout << "{\"results\": [" << results << "]}" << std::endl;  // endl flushes
  }
}
