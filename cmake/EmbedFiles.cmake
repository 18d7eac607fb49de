# cmake -DROOT=folder -DEXTENSION=glsl -DOUTPUT=file -P EmbedFiles.cmake
# Writes a C++ initialiser {"name", R"(text)"}, for each file with that extension under ROOT.

file(GLOB_RECURSE names RELATIVE ${ROOT} ${ROOT}/*.${EXTENSION})
set(entries "")
foreach(name IN LISTS names)
  file(READ ${ROOT}/${name} text)
  string(APPEND entries "{\"${name}\", R\"file(${text})file\"},\n")
endforeach()
file(WRITE ${OUTPUT} "${entries}")

# The folders are dependencies too, since a new file changes the time of its folder.
file(GLOB_RECURSE sources LIST_DIRECTORIES true ${ROOT}/*.${EXTENSION})
set(rule ${OUTPUT}: ${ROOT} ${sources})
list(TRANSFORM rule REPLACE "([ #])" "\\\\\\1")
list(JOIN rule " " rule)
file(WRITE ${OUTPUT}.d "${rule}\n")
