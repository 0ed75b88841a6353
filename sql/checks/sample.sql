SELECT * FROM written
WHERE hash(file, written.row) % $stride = 0;
