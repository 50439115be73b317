extern int effects;
int limit = 300;
int answer(void) { return 42; }
void looks_pure(void) { effects += 1000; }
