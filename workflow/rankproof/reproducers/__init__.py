"""Small programs that show a fault to a library's makers, and need nothing but that library."""
