-- Push an entry onto each timeline that exists. ARGV[3]: the entry. Answers 1 or 0 per key,
-- as the bytes of one string, which costs both ends less than an array.

local entry = ARGV[3]
-- The header, the chunks, of which the first and last may be part full, and a chunk's worth more.
local full = 1 + (math.ceil(cap / CHUNK_ENTRIES) + 1) + CHUNK_ENTRIES

local delivered, keys = {}, KEYS
for index = 1, #keys do
  local length = call('RPUSHX', keys[index], entry)
  if length >= full then open(keys[index], 0) end
  delivered[index] = length > 0 and 1 or 0
end
return string.char(unpack(delivered))
