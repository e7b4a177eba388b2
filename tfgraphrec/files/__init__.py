"""From bytes to tables: file formats, headers, and the numbers and times in their cells."""
