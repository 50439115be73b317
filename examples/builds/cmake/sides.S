#define SIDES 4

	.section .rodata
	.globl square_sides
	.balign 4
square_sides:
	.long SIDES

	.section .note.GNU-stack, "", %progbits
