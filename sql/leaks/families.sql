SELECT family_leader FROM survivors
ORDER BY record;
