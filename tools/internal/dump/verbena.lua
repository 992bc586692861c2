-- Verbena's dissector for Wireshark and tshark 4.0.
--
-- Put it in the personal plug-in folder (Help > About > Folders), or give it to one run:
--     tshark -X lua_script:verbena.lua -o udp.try_heuristic_first:TRUE -o tcp.try_heuristic_first:TRUE -r FILE
--
-- It finds RoCE and datagram iWARP on any port, leaves what is standard to Wireshark's own dissectors, and adds the rest.
-- Its fields start with "verbena." for the NIC and "mpidev." for MPI. It checks no CRC: "verbena dump" does.

local verbena = Proto("verbena", "Verbena")
local mpidev = Proto("mpidev", "Verbena MPI device")

local stock_roce = DissectorTable.get("udp.port"):get_dissector(4791)
local stock_ddp = Dissector.get("iwarp_ddp_rdmap")

local BTH, CRC, TRAILER, DGRAM, MAD, BLOCK = 12, 4, 4, 24, 256, 28

local malformed = ProtoExpert.new("mpidev.malformed", "Malformed record", expert.group.MALFORMED, expert.severity.ERROR)
mpidev.experts = { malformed }

---------------------------------------------------------------------------------------------------------------- Layouts

local fields = { verbena = {}, mpidev = {} }
local declared = {}
local TYPES = { [1] = "uint8", [2] = "uint16", [3] = "uint24", [4] = "uint32", [8] = "uint64" }

-- declare returns the field of a name. An entry is { label, offset, size }, and may have hex, signed, address, flag, mask
-- or names.
local function declare(name, entry)
    if not declared[name] then
        local label, size = entry[1], entry[3]
        if entry.flag then
            declared[name] = ProtoField.bool(name, label, 8, nil, entry.flag)
        elseif entry.address then
            declared[name] = ProtoField.ipv6(name, label)
        elseif not TYPES[size] then
            declared[name] = ProtoField.bytes(name, label)
        else
            local kind = entry.signed and TYPES[size]:sub(2) or TYPES[size]
            declared[name] = ProtoField[kind](name, label, entry.hex and base.HEX or base.DEC, entry.names, entry.mask)
        end
        table.insert(fields[name:match("^%a+")], declared[name])
    end
    return declared[name]
end

local function layout(prefix, title, size, entries)
    for _, entry in ipairs(entries) do
        entry.field = declare(prefix .. "." .. entry[1]:lower():gsub("%W+", "_"), entry)
    end
    return { title = title, size = size, entries = entries }
end

-- fill adds a layout's fields, which start at an offset, to a tree.
local function fill(tree, shape, tvb, at)
    for _, entry in ipairs(shape.entries) do
        tree:add(entry.field, tvb(at + entry[2], entry[3]))
    end
    return tree
end

-- show gives them a tree of their own.
local function show(tree, proto, shape, tvb, at)
    return fill(tree:add(proto, tvb(at, shape.size), shape.title), shape, tvb, at)
end

local function numbered(names)
    local by_number = {}
    for i, name in ipairs(names) do by_number[i - 1] = name end
    return by_number
end

local DGRAM_KINDS = numbered { "Reliable", "Ack", "NotReady", "Terminate", "Reset", "Unreliable", "Congested", "Management" }
local RELIABLE, ACK, NOT_READY, TERMINATE, UNRELIABLE, MANAGEMENT = 0, 1, 2, 3, 5, 7
local PATH_KINDS = numbered { "piece", "probe", "mutual probe", "answer" }

local acknowledgement = layout("verbena.ack", "Verbena acknowledgement", TRAILER, { { "Window code", 0, 1 }, { "Expected", 1, 3 } })
local window_field = declare("verbena.ack.window", { "Window", 0, 2 })
local held_field = declare("verbena.ack.held", { "Held", 0, 3 })
local own_port = layout("verbena.deth", "Verbena DETH", 8, { { "Own port", 4, 1, flag = 0x01 } })
local block = layout("verbena.block", "Verbena block", BLOCK, {
    { "Version", 4, 1 }, { "Selective repeat", 5, 1, flag = 1 }, { "Full packets", 5, 1, flag = 2 },
    { "Piggybacked acks", 5, 1, flag = 4 }, { "Max UDP payload", 6, 2 }, { "Window", 8, 2 }, { "Private data length", 10, 1 },
    { "Priority", 11, 1, mask = 0xc0, names = { [0] = "normal", [1] = "high", [3] = "low" } },
    { "Translated", 11, 1, flag = 1 }, { "Proof", 12, 16 },
})
local mpa_block = layout("verbena.block", "Verbena block", BLOCK, {
    { "Version", 4, 1 }, { "Reason", 6, 2 }, { "Service", 8, 2 }, { "Port", 10, 2 }, { "Proof", 12, 16 },
})
local rails = layout("verbena.rails", "Verbena rails", 8, { { "Count", 1, 1 }, { "Own", 2, 1 }, { "Current", 3, 1 }, { "Epoch", 4, 4 } })
local rail = layout("verbena.rails", nil, 20, { { "Address", 0, 16, address = true }, { "Port", 16, 2 } })
local path = layout("verbena.path", "Verbena path message", 16, {
    { "Kind", 3, 1, names = PATH_KINDS }, { "Number", 4, 4 }, { "Length", 8, 2 }, { "Index", 10, 1 }, { "Count", 11, 1 },
    { "QP", 12, 4, hex = true },
})
local dgram = layout("verbena.dgram", "Verbena datagram iWARP", DGRAM, {
    { "Version", 0, 1, mask = 0xf0 }, { "Kind", 0, 1, mask = 0x0f, names = DGRAM_KINDS }, { "Dest QP", 1, 3, hex = true },
    { "Reply", 4, 1, flag = 8 }, { "Opening", 4, 1, flag = 4 }, { "Void", 4, 1, flag = 2 }, { "Ack request", 4, 1, flag = 1 },
    { "Src QP", 5, 3, hex = true }, { "QKey", 8, 4, hex = true },
})
local reliable = layout("verbena.dgram", nil, DGRAM, { { "Association", 12, 4, hex = true }, { "Seq", 16, 4 } })
local unreliable = layout("verbena.dgram", nil, DGRAM, { { "Message", 12, 4 }, { "Offset", 16, 4 }, { "Length", 20, 4 } })
local crc_field = declare("verbena.dgram.crc", { "CRC32c", 0, 4, hex = true })

local greeting = layout("mpidev.greeting", "MPI greeting", 24, {
    { "Stripe rail", 0, 1 }, { "Priority", 1, 1, signed = true }, { "Version", 2, 2 }, { "Rank", 4, 4 }, { "Messages", 8, 8 },
    { "Bytes", 16, 8 },
})
local guest = layout("mpidev.greeting", nil, 22, {
    { "Service", 0, 2 }, { "Incarnation", 2, 8, hex = true }, { "Wanted", 10, 8, hex = true }, { "Alias", 18, 4 },
})
local fragment = layout("mpidev.multicast", "MPI multicast fragment", 16, { { "Label", 0, 8, hex = true }, { "Offset", 8, 8 } })
local prefix = layout("mpidev", nil, 4, { { "Kind", 0, 1, hex = true }, { "Length", 1, 3 } })
local match = layout("mpidev", nil, 24, {
    { "Rendezvous", 0, 1, flag = 0x01 }, { "Collective", 0, 1, flag = 0x02 }, { "Offer", 0, 1, flag = 0x04 },
    { "For any tag", 0, 1, flag = 0x08 }, { "Oldest", 0, 1, flag = 0x10 }, { "Inquiry", 0, 1, flag = 0x20 },
    { "Synchronous", 0, 1, flag = 0x40 }, { "Signature", 4, 4, hex = true }, { "Context", 8, 8, hex = true },
    { "Source", 16, 4, signed = true }, { "Tag", 20, 4, signed = true },
})
local stamp = layout("mpidev.stamp", nil, 40, {
    { "Invitation", 0, 1, flag = 0x40 }, { "Step", 0, 4, mask = 0x3fffffff }, { "Kind", 4, 1 }, { "Op", 5, 1 },
    { "Root", 8, 4, signed = true }, { "Signature", 12, 4, hex = true }, { "Bytes", 16, 8 }, { "Algorithm", 24, 4, hex = true },
    { "Digest", 28, 4, hex = true }, { "Lane", 32, 8, hex = true },
})
local transfer = layout("mpidev", nil, 16, { { "Size", 0, 8 }, { "ID", 8, 8, hex = true } })
local data_field = declare("mpidev.data", { "Data", 0, 0 })

-- Each control record's name and words, in the order of their kinds.
local controls = {}
for kind, text in pairs(numbered {
    "ping", "bye", "cts send receive key bytes offset", "fin receive delivered", "credit messages bytes", "refund bytes",
    "starved credits", "want context tag", "verdict taken wanted", "abort context lane call failure", "lack context tag",
    "over context lane call failure", "retract context tag send", "dropped send", "piece receive offset",
    "ready context tag_signature lengths receive key_seen", "recall receive", "recalled receive", "revoke context",
    "heeded context revoked", "agree context number step flag bid", "put window offset",
    "touch window offset extent stride operation start", "mark window mark stamp", "fetched window failure",
    "answer window failure", "grant window clock failure", "exposed window", "absent window",
    "round window barrier round failure", "push window offset bytes send key", "pull window offset bytes receive key",
    "refused id failure", "fragment", "invoke window method call", "reply call failure", "withdraw call",
    "striped receive bytes", "standstill origin lap",
}) do
    local entries = {}
    for word in text:gmatch(" (%S+)") do table.insert(entries, { word, 4 + 8 * #entries, 8, hex = true }) end
    controls[kind] = layout("mpidev.word", text:match("%S+"), 4 + 8 * #entries, entries)
end

verbena.fields, mpidev.fields = fields.verbena, fields.mpidev

------------------------------------------------------------------------------------------------------------------ State

-- Wireshark dissects each frame once in order, and then again whenever it is shown. Only the first pass changes these.
local hosts    -- the addresses that have sent something of Verbena's own
local ranks    -- those that have sent a greeting
local is_mpi   -- by flow
local requests -- the REQs that had a greeting, by transaction
local parts    -- of unfinished SENDs, by flow and number
local pieces   -- of unfinished packets
local joined   -- what each frame completed

function verbena.init()
    hosts, ranks, is_mpi, requests, parts, pieces, joined = {}, {}, {}, {}, {}, {}, {}
end

local function has(value, bit) return value % (2 * bit) >= bit end

local function starts(tvb, at, text) return tvb:len() >= at + #text and tvb:raw(at, #text) == text end

local function new_tvb(bytes, title) return ByteArray.new(bytes, true):tvb(title) end

-- once returns what join returned on the first pass over the frame.
local function once(pinfo, what, join)
    local key = pinfo.number .. what
    if not pinfo.visited then joined[key] = join() end
    return joined[key]
end

-------------------------------------------------------------------------------------------------------------------- MPI

local function name_of(kind)
    if kind < 0x80 then return controls[kind].title end
    return has(kind, 0x20) and "inquiry" or has(kind, 0x04) and "offer" or has(kind, 0x01) and "rendezvous"
        or has(kind, 0x40) and "synchronous" or "eager"
end

-- record_at returns the layouts and the length of the record at an offset, or nil if it is malformed.
local function record_at(tvb, at)
    if tvb:len() < at + 4 then return nil end
    local kind, length = tvb(at, 1):uint(), tvb(at + 1, 3):uint()
    local shapes, size = { kind >= 0x80 and match or controls[kind] }, 0
    if kind >= 0x80 and has(kind, 0x02) then table.insert(shapes, stamp) end
    if kind >= 0x80 and (has(kind, 0x01) or has(kind, 0x40)) then table.insert(shapes, transfer) end
    for _, shape in ipairs(shapes) do size = size + shape.size end
    if #shapes > 0 and size <= length and at + length <= tvb:len() then return shapes, length end
end

-- is_bundle reports whether a message is all records, with an MPI message among them.
local function is_bundle(tvb)
    local at, found = 0, false
    while at < tvb:len() do
        local shapes, length = record_at(tvb, at)
        if not shapes then return false end
        at, found = at + length, found or shapes[1] == match
    end
    return found
end

local function show_bundle(tvb, pinfo, root)
    local tree, at = root:add(mpidev, tvb(), "MPI bundle"), 0
    while at < tvb:len() do
        local shapes, length = record_at(tvb, at)
        if not shapes then return tree:add_proto_expert_info(malformed) end
        local name, finish = name_of(tvb(at, 1):uint()), at + length
        local record = fill(tree:add(tvb(at, length), name), prefix, tvb, at)
        if at == 0 then pinfo.cols.info:append(" {" .. name .. (finish < tvb:len() and ", ...}" or "}")) end
        for _, shape in ipairs(shapes) do
            fill(record, shape, tvb, at)
            at = at + shape.size
        end
        if at < finish then record:add(data_field, tvb(at, finish - at)) end
        at = finish
    end
end

-- add_part keeps a packet's share of a SEND, and returns the message if that completes it.
local function add_part(flow, number, part)
    parts[flow] = parts[flow] or {}
    local kept, first, last, bytes = parts[flow], number, number, {}
    local function at(i) return kept[i % 2 ^ 24] end
    kept[number] = part
    while at(last) and not at(last).last do last = last + 1 end
    while at(first) and not at(first).first do first = first - 1 end
    if not at(first) or not at(last) then return nil end
    for i = first, last do
        table.insert(bytes, at(i).bytes)
        kept[i % 2 ^ 24] = nil
    end
    return table.concat(bytes)
end

-- carries_mpi takes a whole SEND. Where the capture lacks the greetings, a bundle stands in for them.
local function carries_mpi(flow, range)
    is_mpi[flow] = is_mpi[flow] or is_bundle(range:tvb())
    return is_mpi[flow]
end

-- show_send takes a packet's share of a SEND.
local function show_send(range, pinfo, root, flow, number, first, last)
    if first and last then
        if carries_mpi(flow, range) then show_bundle(range:tvb(), pinfo, root) end
    elseif is_mpi[flow] then
        local bytes = once(pinfo, "send", function()
            return add_part(flow, number, { first = first, last = last, bytes = range:tvb():raw() })
        end)
        if bytes then show_bundle(new_tvb(bytes, "MPI bundle"), pinfo, root) end
    end
end

-- show_greeting reports whether private data is one.
local function show_greeting(tvb, at, length, root, host)
    if length < greeting.size or tvb(at + 2, 2):uint() ~= 1 then return false end
    local tree = show(root, mpidev, greeting, tvb, at)
    if tvb(at + 4, 4):uint() == 0x7fffffff and length >= greeting.size + guest.size then fill(tree, guest, tvb, at + greeting.size) end
    ranks[host] = true
    return true
end

---------------------------------------------------------------------------------------------------------- Both UDP wires

-- A route and a queue pair name a flow.
local function route_of(src, dst, port) return src .. ">" .. dst .. ":" .. port .. "/" end

-- ends_of names a datagram's ends before Wireshark's own dissectors put queue pairs in place of its ports.
local function ends_of(pinfo)
    local src, dst = tostring(pinfo.net_src), tostring(pinfo.net_dst)
    return { src = src, dst = dst, route = route_of(src, dst, pinfo.dst_port) }
end

-- claiming is set while one of Wireshark's dissectors has a payload that it should not guess at.
local claiming = false

local function call(dissector, tvb, pinfo, root, claim)
    claiming = claim
    pcall(dissector.call, dissector, tvb, pinfo, root) -- it has put any fault in the tree
    claiming = false
end

local function show_acknowledgement(tvb, at, root, bitmap_at, bitmap_length)
    local tree, code = show(root, verbena, acknowledgement, tvb, at), tvb(at, 1):uint()
    tree:add(window_field, tvb(at, 1), code < 64 and code or (code - 56) * 8):set_generated()
    for i = 0, 8 * bitmap_length - 1 do
        local byte = tvb(bitmap_at + math.floor(i / 8), 1)
        if has(byte:uint(), 2 ^ (i % 8)) then tree:add(held_field, byte, (tvb(at + 1, 3):uint() + i) % 2 ^ 24) end
    end
end

local REQ, REP = 0x10, 0x13

-- show_rails returns the sender's end on each rail.
local function show_rails(tvb, at, finish, root)
    local list = {}
    if finish <= at + rails.size or not starts(tvb, at, "R") then return list end
    local tree = show(root, verbena, rails, tvb, at)
    for offset = at + rails.size, finish - rail.size, rail.size do
        fill(tree, rail, tvb, offset)
        local is_ipv4 = starts(tvb, offset, string.rep("\0", 10) .. "\255\255")
        local host = is_ipv4 and tvb(offset + 12, 4):ipv4() or tvb(offset, 16):ipv6()
        table.insert(list, { host = tostring(host), port = tvb(offset + 16, 2):uint() })
        hosts[tostring(host)] = true
    end
    return list
end

local function show_management(tvb, at, finish, root, ends)
    local attribute, block_at = tvb(at + 16, 2):uint(), at + MAD - BLOCK
    if attribute == REQ and starts(tvb, at + 124, "VRBN") then block_at = at + 124 end
    if not starts(tvb, block_at, "VRBN") then return end
    show(root, verbena, block, tvb, block_at)
    hosts[ends.src] = true
    local own = show_rails(tvb, at + MAD, finish, root)
    local transaction, length = tvb:raw(at + 8, 8), math.min(tvb(block_at + 10, 1):uint(), 56)
    local request = requests[transaction]
    if attribute == REQ and show_greeting(tvb, at + 200, length, root, ends.src) then
        requests[transaction] = { route = ends.route, qp = tvb(at + 56, 3):uint(), rails = own }
    elseif attribute == REP and show_greeting(tvb, at + 60, length, root, ends.src) and request then
        local qp = tvb(at + 36, 3):uint()
        is_mpi[request.route .. qp], is_mpi[ends.route .. request.qp] = true, true
        for i = 1, math.min(#own, #request.rails) do
            local listener, dialler = own[i], request.rails[i]
            is_mpi[route_of(dialler.host, listener.host, listener.port) .. qp] = true
            is_mpi[route_of(listener.host, dialler.host, dialler.port) .. request.qp] = true
        end
    end
end

-- show_path returns the packet that a piece completes.
local function show_path(tvb, at, finish, pinfo, root, ends)
    show(root, verbena, path, tvb, at)
    local kind, index, count = tvb(at + 3, 1):uint(), tvb(at + 10, 1):uint(), tvb(at + 11, 1):uint()
    pinfo.cols.info:append(" {" .. (PATH_KINDS[kind] or "path") .. "}")
    if kind ~= 0 or index >= count or finish <= at + path.size then return nil end
    local bytes = once(pinfo, "piece", function()
        local key = ends.route .. tvb:raw(at + 4, 4) .. count
        local kept = pieces[key] or {}
        pieces[key], kept[index + 1] = kept, tvb:raw(at + path.size, finish - at - path.size)
        for i = 1, count do
            if not kept[i] then return nil end
        end
        pieces[key] = nil
        return table.concat(kept):sub(1, tvb(at + 8, 2):uint())
    end)
    return bytes and new_tvb(bytes, "Joined packet")
end

local function is_whole(tvb) return tvb:len() == tvb:reported_len() end

------------------------------------------------------------------------------------------------------------------- RoCE

local SEND_ONLY, RC_ACK, UD_SEND = 0x04, 0x11, 0x64
-- The SENDs that MPI uses, and whether each is the first and the last packet of its message.
local SENDS = { [0] = { true, false }, [1] = { false, false }, [2] = { false, true }, [4] = { true, true } }

local function is_roce(tvb)
    if tvb:len() < BTH or tvb:reported_len() < BTH + CRC or tvb:reported_len() % 4 ~= 0 then return false end
    local opcode = tvb(0, 1):uint()
    return (opcode <= 0x2b or opcode == UD_SEND or opcode == 0x65 or opcode == 0x81) and tvb(0, 4):uint() % 2 ^ 20 == 0xffff
        and tvb(4, 1):uint() % 64 == 0 and tvb(8, 1):uint() % 64 == 0
end

local function dissect_roce(tvb, pinfo, root, ends, is_joined)
    if tvb:len() < BTH + CRC or not is_whole(tvb) then return call(stock_roce, tvb, pinfo, root, hosts[ends.src]) end
    local opcode, qp = tvb(0, 1):uint(), tvb(5, 3):uint()
    local has_trailer = has(tvb(8, 1):uint(), 0x40) and tvb:len() >= BTH + TRAILER + CRC
    local trailer_at = tvb:len() - CRC - (has_trailer and TRAILER or 0)
    local finish, body = trailer_at - math.floor(tvb(1, 1):uint() / 16) % 4, BTH + own_port.size
    local is_datagram = opcode == UD_SEND and finish >= body
    local is_path = is_datagram and qp == 0xffffff and starts(tvb, body, "VRP") and finish >= body + path.size
    local flow, data = ends.route .. qp, SENDS[opcode] and finish > BTH and tvb(BTH, finish - BTH)
    if data and opcode == SEND_ONLY and carries_mpi(flow, data) then hosts[ends.src] = true end
    call(stock_roce, tvb, pinfo, root, hosts[ends.src] or has_trailer or is_path)

    if has_trailer then show_acknowledgement(tvb, trailer_at, root, BTH + 4, opcode == RC_ACK and finish - BTH - 4 or 0) end
    if is_datagram and has(tvb(BTH + 4, 1):uint(), 1) then show(root, verbena, own_port, tvb, BTH) end
    if data then
        show_send(data, pinfo, root, flow, tvb(9, 3):uint(), SENDS[opcode][1], SENDS[opcode][2])
    elseif is_datagram and qp == 1 and finish >= body + MAD then
        show_management(tvb, body, finish, root, ends)
    elseif is_path and not is_joined then
        local packet = show_path(tvb, body, finish, pinfo, root, ends)
        if packet then dissect_roce(packet, pinfo, root, ends, true) end
    elseif is_datagram and qp == 0xffffff and ranks[ends.src] and finish >= body + fragment.size then
        show(root, mpidev, fragment, tvb, body)
    end
end

---------------------------------------------------------------------------------------------------------- iWARP over UDP

local UNTAGGED = 18
-- These are the headers with which Wireshark takes a bare MAD for one of RoCE's.
local MAD_HEADERS = ByteArray.new("6400ffff 00000001 00000000 80010000 00000001"):raw()

local function is_dgram(tvb, ends)
    if tvb:len() < DGRAM or tvb:reported_len() < DGRAM + CRC then return false end
    local kind = tvb(0, 1):uint() - 0x10
    if not DGRAM_KINDS[kind] or tvb(4, 1):uint() >= 16 then return false end
    if kind == MANAGEMENT then return starts(tvb, 1, "\0\0\1\0\0\0\1") or starts(tvb, DGRAM, "VRP") end
    local has_segment = tvb:len() >= DGRAM + 2 and tvb(DGRAM, 1):uint() % 64 == 1 and math.floor(tvb(DGRAM + 1, 1):uint() / 16) == 4
    return has_segment or hosts[ends.src]
end

local function is_send(opcode) return opcode >= 3 and opcode <= 6 end

local function dissect_dgram(tvb, pinfo, root, ends, is_joined)
    if tvb:len() < DGRAM then return end
    local kind, qp, finish = tvb(0, 1):uint() % 16, tvb(1, 3):uint(), tvb:reported_len() - CRC
    local tree, length = show(root, verbena, dgram, tvb, 0), finish - DGRAM
    hosts[ends.src] = true
    pinfo.cols.protocol, pinfo.cols.info = "iWARP/UDP", string.format("%s QP=0x%06x", DGRAM_KINDS[kind] or "Unknown", qp)
    fill(tree, kind == UNRELIABLE and unreliable or reliable, tvb, 0)
    if not is_whole(tvb) or length < 0 then return end
    tree:add_le(crc_field, tvb(finish, CRC))
    if kind <= TERMINATE then show_acknowledgement(tvb, DGRAM - TRAILER, tree, DGRAM, (kind == ACK or kind == NOT_READY) and length or 0) end

    if kind == MANAGEMENT and starts(tvb, DGRAM, "VRP") and length >= path.size and not is_joined then
        local packet = show_path(tvb, DGRAM, finish, pinfo, root, ends)
        if packet then dissect_dgram(packet, pinfo, root, ends, true) end
    elseif kind == MANAGEMENT and length >= MAD then
        call(stock_roce, new_tvb(MAD_HEADERS .. tvb:raw(DGRAM, MAD) .. "\0\0\0\0", "MAD in RoCE's headers"), pinfo, root, true)
        show_management(tvb, DGRAM, finish, root, ends)
    elseif (kind == RELIABLE or kind == UNRELIABLE or kind == TERMINATE) and length > 0 then
        call(stock_ddp, tvb(DGRAM, length):tvb(), pinfo, root, true)
        if length > UNTAGGED and is_send(tvb(DGRAM + 1, 1):uint() % 16) then
            local data, first = tvb(DGRAM + UNTAGGED, length - UNTAGGED), tvb(DGRAM + 14, 4):uint() == 0
            if kind == RELIABLE then
                show_send(data, pinfo, root, ends.route .. qp, tvb(17, 3):uint(), first, has(tvb(DGRAM, 1):uint(), 0x40))
            elseif first and qp == 0xffffff and ranks[ends.src] and data:len() >= fragment.size then
                show(root, mpidev, fragment, tvb, DGRAM + UNTAGGED)
            end
        end
    end
    pinfo.cols.protocol = "iWARP/UDP"
end

---------------------------------------------------------------------------------------------------------- iWARP over TCP

local private_data, mpa_flags = Field.new("iwarp_mpa.privatedata"), Field.new("iwarp_mpa.res")
local rdmap_opcode, tcp_stream = Field.new("iwarp_rdma.opcode"), Field.new("tcp.stream")

local function stream_of() return tcp_stream() and "tcp" .. tcp_stream().value end

local function dissect_start_frame(root, host)
    local private = private_data()
    local tvb = private and private.range:tvb()
    if not tvb or tvb:len() < BLOCK or not starts(tvb, tvb:len() - BLOCK, "VRBN") then return end
    show(root, verbena, mpa_block, tvb, tvb:len() - BLOCK)
    hosts[host] = true
    local at = has(mpa_flags().range:uint(), 0x10) and 4 or 0 -- after what revision 2 adds
    if show_greeting(tvb, at, tvb:len() - BLOCK - at, root, host) then is_mpi[stream_of()] = true end
end

-- Wireshark gives this each Write's data, and each Send once it has joined the segments.
local function dissect_iwarp_payload(tvb, pinfo, root)
    local stream = stream_of()
    if claiming or not stream then return claiming end
    local opcodes = { rdmap_opcode() }
    if #opcodes > 0 and is_send(opcodes[#opcodes].value) and tvb:len() > 0 and is_whole(tvb) then
        show_send(tvb(), pinfo, root, stream, 0, true, true)
    end
    return is_mpi[stream] or hosts[tostring(pinfo.net_src)] or false
end

----------------------------------------------------------------------------------------------------------- Registration

local function dissect_udp(tvb, pinfo, root)
    local ends = ends_of(pinfo)
    if is_roce(tvb) then
        dissect_roce(tvb, pinfo, root, ends)
    elseif is_dgram(tvb, ends) then
        dissect_dgram(tvb, pinfo, root, ends)
    elseif pinfo.dst_port == 4791 then
        call(stock_roce, tvb, pinfo, root, false)
    else
        return false
    end
    return true
end

function verbena.dissector(tvb, pinfo, root) return dissect_udp(tvb, pinfo, root) and tvb:len() or 0 end

function mpidev.dissector(_, pinfo, root) dissect_start_frame(root, tostring(pinfo.net_src)) end

DissectorTable.get("udp.port"):add(4791, verbena)
verbena:register_heuristic("udp", dissect_udp)
mpidev:register_heuristic("iwarp_ddp_rdmap", dissect_iwarp_payload)
-- A protocol has only one heuristic under its name, and this one only keeps others from guessing.
Proto("verbena_payload", "Verbena payload"):register_heuristic("infiniband.payload", function() return claiming or false end)
register_postdissector(mpidev)
