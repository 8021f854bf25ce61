// List-directed output to the standard streams, laid out as flang's runtime does on the host.

#include "../libc/sending.h"
#include "elements.h"
#include "real_text.h"

namespace fortran {

/// One `print`. Each line goes out whole, so other threads' text cannot split it.
class Statement {
public:
  explicit Statement(output::Stream stream) : stream(stream) {}

  /// An item that is never split.
  [[gnu::noinline]] bool add(const Item &item) {
    if (line.length && line.length + 1 + item.length > width)
      endLine();
    line.add(' ').add(item.bytes, item.length);
    followsText = false;
    return true;
  }

  /// Nothing separates adjacent texts.
  [[gnu::noinline]] bool addText(const char *text, usize length) {
    if (!followsText && line.length && line.length + 1 + length > width)
      endLine();
    if (!followsText || !line.length)
      line.add(' ');
    for (usize i = 0; i < length; ++i) {
      if (line.length == width) {
        endLine();
        line.add(' ');
      }
      line.add(text[i]);
    }
    return followsText = true;
  }

  [[gnu::noinline]] void endLine() {
    line.add('\n');
    output::send(stream, line.terminated(), line.length);
    line.length = 0;
  }

private:
  static constexpr usize width = 79;
  output::Stream stream;
  bool followsText = false;
  Text<width + 1> line;
};

inline bool printInteger(Statement &statement, i64 number) {
  return statement.add(Item().addNumber(number));
}

template <class Real> static bool printReal(Statement &statement, Real x) {
  Item item;
  addReal(item, x);
  return statement.add(item);
}

template <class Real> static bool printComplex(Statement &statement, Real x, Real y) {
  Item item;
  addReal(item.add('('), x);
  addReal(item.add(','), y);
  return statement.add(item.add(')'));
}

ENTRY(Statement *, ioBeginExternalListOutput)(int unit, PLACE) {
  constexpr int errorUnit = 0, outputUnit = 6;
  if (unit != outputUnit && unit != errorUnit)
    fail("on a GPU, Fortran can write only to `*`, `output_unit` and `error_unit`");
  auto *statement = (Statement *)allocateOrFail(sizeof(Statement));
  *statement = Statement(unit == errorUnit ? output::Error : output::Standard);
  return statement;
}

/// For `iostat=` and `err=`. No output fails.
ENTRY(void, ioEnableHandlers)(Statement &, bool, bool, bool, bool, bool) {}

ENTRY(int, ioEndIoStatement)(Statement *statement) {
  statement->endLine();
  free(statement);
  return 0;
}

ENTRY(bool, ioOutputInteger8)(Statement &statement, i8 n) { return printInteger(statement, n); }
ENTRY(bool, ioOutputInteger16)(Statement &statement, i16 n) { return printInteger(statement, n); }
ENTRY(bool, ioOutputInteger32)(Statement &statement, i32 n) { return printInteger(statement, n); }
ENTRY(bool, ioOutputInteger64)(Statement &statement, i64 n) { return printInteger(statement, n); }
ENTRY(bool, ioOutputReal32)(Statement &statement, float x) { return printReal(statement, x); }
ENTRY(bool, ioOutputReal64)(Statement &statement, double x) { return printReal(statement, x); }
ENTRY(bool, ioOutputComplex32)(Statement &statement, float x, float y) {
  return printComplex(statement, x, y);
}
ENTRY(bool, ioOutputComplex64)(Statement &statement, double x, double y) {
  return printComplex(statement, x, y);
}
ENTRY(bool, ioOutputLogical)(Statement &statement, bool truth) {
  return statement.add(Item().add(truth ? 'T' : 'F'));
}
ENTRY(bool, ioOutputAscii)(Statement &statement, const char *text, usize length) {
  return statement.addText(text, length);
}

ENTRY(bool, ioOutputDescriptor)(Statement &statement, const Descriptor &array) {
  for (i64 i = 0, count = array.count(); i < count; ++i) {
    if (array.type == Character) {
      statement.addText(array.at(i), array.elementBytes);
    } else if (array.isLogical()) {
      _FortranAioOutputLogical(statement, get<i64>(array, i));
    } else if (array.isComplex()) {
      Complex z = get<Complex>(array, i);
      (array.type == Complex4 ? printComplex<float>(statement, __real__ z, __imag__ z)
                              : printComplex(statement, __real__ z, __imag__ z));
    } else if (array.isReal()) {
      double x = get<double>(array, i);
      array.type == Real4 ? printReal<float>(statement, x) : printReal(statement, x);
    } else {
      printInteger(statement, get<i64>(array, i));
    }
  }
  return true;
}

} // namespace fortran
