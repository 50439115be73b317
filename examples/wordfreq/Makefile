CFLAGS ?= -O2

wordfreq: main.o libwords.a
	$(CC) $(CFLAGS) $(LDFLAGS) $^ -o $@

libwords.a: table.o words.o
	$(AR) rcs $@ $^

main.o table.o words.o: wordfreq.h
