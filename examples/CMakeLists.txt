# Each example is a program in bin/ and a test.
