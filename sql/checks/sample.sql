SELECT * FROM written
WHERE hash(file, row) % $stride = 0;
