// `stop` and `error stop`. A kernel can end the program only by failing, so both do.

#include "descriptor.h"
#include "text.h"

namespace fortran {

using Message = Text<160>;

inline const char *nameOfStop(bool isError) {
  return isError ? "Fortran ERROR STOP" : "Fortran STOP";
}

ENTRY(void, StopStatement)(int code, bool isError, bool /*isQuiet*/) {
  Message message;
  message.add(nameOfStop(isError));
  if (code)
    message.add(": code ").addNumber(code);
  fail(message.terminated());
}

ENTRY(void, StopStatementText)(const char *text, usize length, bool isError, bool /*isQuiet*/) {
  fail(Message().add(nameOfStop(isError)).add(": ").add(text, length).terminated());
}

ENTRY(void, ReportFatalUserError)(const char *text, const char *file, int line) {
  __assert_fail(text, file ? file : "", line, "Fortran");
}

ENTRY(void, Abort)() { fail("`abort` was called"); }
ENTRY(void, Exit)(int status) {
  fail(Message().add("`exit` was called with ").addNumber(status).terminated());
}

} // namespace fortran
