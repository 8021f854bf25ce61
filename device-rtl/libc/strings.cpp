// The basic functions of <string.h>. The back ends expand the three builtins into loops.

#include "../gpu/basics.h"

REPLACEABLE void *memcpy(void *to, const void *from, usize size) {
  return __builtin_memcpy(to, from, size);
}

REPLACEABLE void *memmove(void *to, const void *from, usize size) {
  return __builtin_memmove(to, from, size);
}

REPLACEABLE void *memset(void *to, int byte, usize size) {
  return __builtin_memset(to, byte, size);
}

REPLACEABLE int memcmp(const void *left, const void *right, usize size) {
  for (usize i = 0; i < size; ++i)
    if (int difference = ((const u8 *)left)[i] - ((const u8 *)right)[i])
      return difference;
  return 0;
}

REPLACEABLE void *memchr(const void *bytes, int byte, usize size) {
  for (usize i = 0; i < size; ++i)
    if (((const u8 *)bytes)[i] == u8(byte))
      return (u8 *)bytes + i;
  return nullptr;
}

REPLACEABLE usize strnlen(const char *text, usize limit) {
  usize length = 0;
  while (length < limit && text[length])
    ++length;
  return length;
}

REPLACEABLE usize strlen(const char *text) { return strnlen(text, ~usize{0}); }

REPLACEABLE int strncmp(const char *left, const char *right, usize limit) {
  for (usize i = 0; i < limit; ++i)
    if (left[i] != right[i] || !left[i])
      return u8(left[i]) - u8(right[i]);
  return 0;
}

REPLACEABLE int strcmp(const char *left, const char *right) {
  return strncmp(left, right, ~usize{0});
}

REPLACEABLE char *strcpy(char *to, const char *from) {
  return (char *)memcpy(to, from, strlen(from) + 1);
}

REPLACEABLE char *strncpy(char *to, const char *from, usize size) {
  usize length = strnlen(from, size);
  memset(to + length, 0, size - length);
  return (char *)memcpy(to, from, length);
}

REPLACEABLE char *strncat(char *to, const char *from, usize limit) {
  char *end = to + strlen(to);
  usize length = strnlen(from, limit);
  memcpy(end, from, length);
  end[length] = 0;
  return to;
}

REPLACEABLE char *strcat(char *to, const char *from) { return strncat(to, from, ~usize{0}); }

REPLACEABLE char *strchr(const char *text, int character) {
  return (char *)memchr(text, character, strlen(text) + 1);
}

REPLACEABLE char *strrchr(const char *text, int character) {
  for (usize i = strlen(text) + 1; i-- > 0;)
    if (text[i] == char(character))
      return (char *)text + i;
  return nullptr;
}

REPLACEABLE char *strstr(const char *text, const char *part) {
  for (usize length = strlen(part); strncmp(text, part, length) != 0; ++text)
    if (!*text)
      return nullptr;
  return (char *)text;
}
