// One kernel, *target += amount, in each calling convention of x86_64 images.

void without_environment(long *target, long amount) { *target += amount; }

void environment_first(void *environment, long *target, long amount) { *target += amount; }

void slot_addresses(void **slots) { **(long **)slots[0] += *(long *)slots[1]; }

// The first argument is a private copy of a pointer.
void through_private_pointer(void **slots) { (**(long ***)slots[0])[0] += *(long *)slots[1]; }
