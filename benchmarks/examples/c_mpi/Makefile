MPICC ?= mpicc
CFLAGS ?= -O2 -Wall -Wextra
PREFIX ?= /usr/local

heat1d: heat1d.c
	$(MPICC) $(CFLAGS) -o $@ $< -lm

install: heat1d
	install -d "$(PREFIX)/bin"
	install heat1d "$(PREFIX)/bin"

.PHONY: install
