//! Turns the compilers' map arrays into the core's items.
//!
//! Mappers are run here, and both encodings of an attached pointer become the same thing: clang
//! 22's `ATTACH`, and the `PTR_AND_OBJ` of older compilers, flang and mappers.

use std::ffi::{c_char, c_void};
use std::ptr;

use omptarget_core::internal::{Construct, ConstructKind, Error, MapFlags, MapItem, Name, Result};
use smallvec::SmallVec;

use crate::abi::{Ident, MapArrays, Mapper, array};
use crate::sections::{self, Family};

const PTR_AND_OBJ: u64 = 0x10;
const RETURN_PARAM: u64 = 0x40;
const ATTACH: u64 = 0x4000;
const NULL_IF_UNMAPPED: u64 = 0x8000;
const NON_CONTIGUOUS: u64 = 1 << 44;
const MEMBER_OF: u64 = 0xffff << 48;
/// An item with none of these is the core's item as it stands.
const SPECIAL: u64 = PTR_AND_OBJ | RETURN_PARAM | ATTACH | NON_CONTIGUOUS;
/// The bits that mean the same as in [`MapFlags`].
const SHARED_BITS: u64 = 0x37af;
const POINTER_BYTES: usize = size_of::<usize>();

/// Modifiers of a list item that hold for everything that its mapper maps (OpenMP 6.0, 7.9.6).
const INHERITED: MapFlags = MapFlags::ALWAYS
    .union(MapFlags::DELETE)
    .union(MapFlags::CLOSE)
    .union(MapFlags::HOLD);

/// One position of the map arrays.
#[derive(Clone, Copy)]
pub struct RawItem {
    pub base: usize,
    pub begin: usize,
    pub size: i64,
    pub kind: u64,
    pub name: Name,
}

impl RawItem {
    #[inline]
    unsafe fn read(arrays: &MapArrays, index: usize) -> Self {
        // SAFETY: the caller vouches that the arrays have this position.
        unsafe {
            Self {
                base: *arrays.bases.add(index),
                begin: *arrays.begins.add(index),
                size: *arrays.sizes.add(index),
                kind: *arrays.types.add(index),
                name: Name::from_raw(if arrays.names.is_null() {
                    ptr::null()
                } else {
                    *arrays.names.add(index)
                }),
            }
        }
    }

    /// The position of the item that spans the listed members of this one's structure.
    #[inline]
    fn parent(&self) -> Option<usize> {
        ((self.kind >> MEMBER_OF.trailing_zeros()) as usize).checked_sub(1)
    }

    /// Whether this is the member that holds the address of `next`.
    fn is_pointer_to(&self, next: &Self) -> bool {
        self.parent().is_some()
            && next.kind & PTR_AND_OBJ != 0
            && (self.begin, self.size) == (next.base, POINTER_BYTES as i64)
    }

    pub fn is_strided(&self) -> bool {
        self.kind & NON_CONTIGUOUS != 0
    }

    #[inline]
    pub fn flags(&self) -> MapFlags {
        MapFlags::from_bits_retain((self.kind & SHARED_BITS) as u32)
    }

    #[inline]
    fn plain(&self) -> MapItem {
        let Self {
            base, begin, name, ..
        } = *self;
        MapItem {
            begin,
            bytes: self.size as usize,
            base,
            pointee: 0,
            flags: self.flags(),
            name,
        }
    }
}

/// `use_device_ptr` and `use_device_addr`: a position in the arrays, and its item.
pub type Returns = SmallVec<[(usize, usize); 8]>;

/// Also the handle that mappers are given.
struct Decoder<'a> {
    items: &'a mut Vec<MapItem>,
    /// Pointers are read and attached only on the way in.
    is_entry: bool,
    inherited: MapFlags,
    components: i64,
}

/// Adds the construct's items.
///
/// # Safety
/// The arrays are a compiler's, with `count` positions.
#[inline]
pub unsafe fn decode(
    construct: &mut Construct,
    kind: ConstructKind,
    ident: Option<&Ident>,
    count: usize,
    arrays: &MapArrays,
    returns: &mut Returns,
) -> Result<()> {
    // SAFETY: the caller's promise.
    unsafe {
        let all_kinds = array(arrays.types, count)
            .iter()
            .fold(0, |all, kind| all | kind);
        if all_kinds & SPECIAL != 0 || !arrays.mappers.is_null() {
            return decode_each(construct, kind, ident, count, *arrays, returns);
        }
        // A copy, whose fields the compiler need not read again after each item is stored.
        let arrays = *arrays;
        construct
            .items()
            .extend((0..count).map(move |index| RawItem::read(&arrays, index).plain()));
    }
    Ok(())
}

unsafe fn decode_each(
    construct: &mut Construct,
    kind: ConstructKind,
    ident: Option<&Ident>,
    count: usize,
    arrays: MapArrays,
    returns: &mut Returns,
) -> Result<()> {
    for index in 0..count {
        // SAFETY: the arrays are a compiler's.
        unsafe {
            let mut raw = RawItem::read(&arrays, index);
            if index + 1 < count && raw.is_pointer_to(&RawItem::read(&arrays, index + 1)) {
                // flang's descriptor of an argument is a new copy each time. The data has to be present.
                raw.kind &= !u64::from(MapFlags::PRESENT.bits());
            }
            let mapper = array(arrays.mappers, count).get(index).copied().flatten();
            if raw.kind & NON_CONTIGUOUS != 0 {
                let family = family_of(&arrays, count, index);
                add_section(construct, kind, ident, raw, family, mapper)?;
                continue;
            }
            if let Some(parent) = raw.parent().filter(|_| raw.kind & PTR_AND_OBJ != 0) {
                leave_counting_to_members(construct.items(), RawItem::read(&arrays, parent));
            }
            if let Some(item) = decode_one(construct, kind, raw, mapper)
                && raw.kind & RETURN_PARAM != 0
            {
                construct.items()[item].flags |= MapFlags::RETURNED;
                returns.push((index, item));
            }
        }
    }
    Ok(())
}

/// # Safety
/// The arrays are a compiler's, with `count` positions.
unsafe fn family_of(arrays: &MapArrays, count: usize, member: usize) -> Option<Family> {
    // SAFETY: the caller's promise, and a member's parent is among the positions.
    let read = |index| unsafe { RawItem::read(arrays, index) };
    let parent = read(member).parent()?;
    let others = (0..count).filter(|&index| index != member).map(read);
    Some(Family {
        parent: read(parent),
        siblings: others.filter(|raw| raw.parent() == Some(parent)).collect(),
    })
}

/// Up to clang 21, `map(s.p[0:4])` comes with a parent item for `s.p`. The program has not mapped
/// the pointer, so that item must not keep a mapping of `s` alive. Any other members count anyway.
fn leave_counting_to_members(items: &mut [MapItem], parent: RawItem) {
    let parent = parent.plain();
    let key = |item: &MapItem| (item.begin, item.bytes, item.flags - MapFlags::POINTER);
    if !parent
        .flags
        .intersects(MapFlags::TO | MapFlags::FROM | MapFlags::DELETE)
        && let Some(item) = items.iter_mut().find(|item| key(item) == key(&parent))
    {
        item.flags |= MapFlags::POINTER;
    }
}

unsafe fn add_section(
    construct: &mut Construct,
    kind: ConstructKind,
    ident: Option<&Ident>,
    raw: RawItem,
    family: Option<Family>,
    mapper: Option<Mapper>,
) -> Result<()> {
    if kind != ConstructKind::Update {
        return Err(Error::refused(
            "only 'target update' can have a strided array section",
        ));
    }
    // SAFETY: the item is a compiler's.
    let Some(item) = (unsafe { sections::decode(&raw, family.as_ref(), ident) })? else {
        return Ok(());
    };
    if mapper.is_none() {
        construct.add_strided(item);
        return Ok(());
    }
    item.section.for_each_run(|_, begin| {
        let run = RawItem {
            base: begin,
            begin,
            size: item.section.run_bytes as i64,
            kind: raw.kind & !(NON_CONTIGUOUS | MEMBER_OF),
            ..raw
        };
        // SAFETY: a run is an array of the elements that the mapper was made for.
        unsafe { decode_one(construct, kind, run, mapper) };
    });
    Ok(())
}

/// Returns the item that stands for the list item itself, if one does.
#[inline]
unsafe fn decode_one(
    construct: &mut Construct,
    kind: ConstructKind,
    raw: RawItem,
    mapper: Option<Mapper>,
) -> Option<usize> {
    let mut decoder = Decoder {
        items: construct.items(),
        is_entry: matches!(kind, ConstructKind::Target | ConstructKind::EnterData),
        inherited: MapFlags::empty(),
        components: 0,
    };
    // SAFETY: the item is a compiler's.
    unsafe {
        match mapper.filter(|_| raw.size > 0) {
            Some(mapper) => Some(decoder.run_mapper(raw, mapper)),
            None => decoder.add(raw),
        }
    }
}

impl Decoder<'_> {
    fn push(&mut self, item: MapItem) -> usize {
        self.items.push(item);
        self.items.len() - 1
    }

    /// The value of the pointer at `raw.base`, where it matters.
    unsafe fn pointer_value(&self, raw: &RawItem) -> usize {
        if !self.is_entry {
            return raw.begin;
        }
        // SAFETY: the caller vouches that `base` is a pointer's address.
        unsafe { (raw.base as *const usize).read_unaligned() }
    }

    unsafe fn run_mapper(&mut self, raw: RawItem, mapper: Mapper) -> usize {
        let flags = raw.flags() & (MapFlags::ARGUMENT | MapFlags::PRESENT) | MapFlags::LOOKUP;
        // SAFETY: the mapper was made for this item, and passes the handle to the exports below.
        unsafe {
            let base = if raw.kind & PTR_AND_OBJ != 0 {
                self.pointer_value(&raw)
            } else {
                raw.base
            };
            let whole = self.push(MapItem {
                base,
                flags,
                ..raw.plain()
            });
            self.inherited = raw.flags() & INHERITED;
            mapper(
                ptr::from_mut(self).cast(),
                raw.base,
                raw.begin,
                raw.size,
                raw.kind,
                raw.name.as_raw(),
            );
            whole
        }
    }

    #[inline]
    unsafe fn add(&mut self, raw: RawItem) -> Option<usize> {
        let mut item = raw.plain();
        item.flags |= self.inherited;
        // The mappers that `omptarget fc` writes ask for a look-up this way. No other has values.
        if self.components > 0 && raw.kind & PTR_AND_OBJ == 0 && item.has(MapFlags::LITERAL) {
            item.flags = MapFlags::LOOKUP | MapFlags::IMPLICIT;
        }
        if raw.kind & RETURN_PARAM != 0 && raw.size == 0 {
            item.flags |= MapFlags::LOOKUP;
        }
        if raw.kind & (ATTACH | PTR_AND_OBJ) == 0 {
            // A mapper's `map(r)` comes twice for every element: to allocate it, and to copy it.
            let storage = |item: &MapItem| (item.begin, item.bytes, item.base);
            if self.components > 1
                && let Some(last) = self.items.last_mut()
                && storage(last) == storage(&item)
                && last.flags == item.flags - (MapFlags::TO | MapFlags::FROM)
            {
                *last = item;
                return Some(self.items.len() - 1);
            }
            return Some(self.push(item));
        }
        let pointer = |flags, bytes, base| MapItem {
            begin: raw.base,
            bytes,
            base,
            pointee: raw.begin,
            flags,
            name: raw.name,
        };

        // SAFETY: in every encoding, `base` is the pointer's address.
        let value = unsafe { self.pointer_value(&raw) };

        // `[&n]`: (&lambda.n, &n). For `[this]` the second is the field's address again, so the
        // field itself is read.
        if item.flags.contains(MapFlags::LITERAL) {
            // What is captured by reference is mapped with the lambda (OpenMP 5.2, 5.8.3).
            if raw.size > 0 && raw.begin != raw.base {
                let flags = MapFlags::TO | MapFlags::FROM | MapFlags::IMPLICIT;
                self.push(MapItem {
                    base: raw.begin,
                    flags,
                    ..item
                });
            }
            let capture = pointer(MapFlags::CAPTURE, POINTER_BYTES, value);
            self.items.extend(self.is_entry.then_some(MapItem {
                pointee: value,
                ..capture
            }));
            return None;
        }

        // `map(s.p[2:4])` from clang 22: (&s.p, &s.p[2], sizeof s.p), after the pointee's item.
        if raw.kind & ATTACH != 0 {
            if item.flags.contains(MapFlags::PRIVATE) {
                self.push(pointer(item.flags | MapFlags::TO, item.bytes, raw.base));
                self.push(pointer(MapFlags::CAPTURE, POINTER_BYTES, value));
            } else if self.is_entry {
                self.push(pointer(
                    item.flags & MapFlags::ALWAYS | MapFlags::ATTACH,
                    item.bytes,
                    value,
                ));
            }
            return None;
        }

        // The same from older compilers: (&s.p, &s.p[2], 4 * sizeof *s.p). A member's pointer lies
        // in its parent's item; any other has to be mapped here.
        if raw.kind & MEMBER_OF == 0 {
            let flags = item.flags & (MapFlags::CLOSE | MapFlags::HOLD) | MapFlags::POINTER;
            self.push(pointer(flags, POINTER_BYTES, raw.base));
        }
        let pointee = self.push(MapItem {
            base: value,
            ..item
        });
        if self.is_entry {
            self.push(pointer(
                MapFlags::ATTACH | MapFlags::ALWAYS,
                POINTER_BYTES,
                value,
            ));
        }
        Some(pointee)
    }
}

/// Writes the translated bases back, for the code inside a `target data` region.
///
/// # Safety
/// `returns` came from decoding these arrays.
pub unsafe fn return_addresses(construct: &mut Construct, arrays: &MapArrays, returns: &Returns) {
    for &(index, item) in returns {
        // SAFETY: the caller's promise.
        unsafe {
            let unmapped = if *arrays.types.add(index) & NULL_IF_UNMAPPED != 0 {
                0
            } else {
                construct.items()[item].base
            };
            *arrays.bases.add(index) = construct
                .translated_base(item)
                .map_or(unmapped, |address| address.0);
        }
    }
}

#[export]
unsafe extern "C" fn __tgt_mapper_num_components(handle: *mut c_void) -> i64 {
    // SAFETY: the handle is the one that `run_mapper` passed.
    unsafe { (*handle.cast::<Decoder<'_>>()).components }
}

#[export]
unsafe extern "C" fn __tgt_push_mapper_component(
    handle: *mut c_void,
    base: usize,
    begin: usize,
    size: i64,
    kind: u64,
    name: *const c_char,
) {
    // The list item's own item has these already.
    let outer_only = u64::from(MapFlags::ARGUMENT.bits()) | RETURN_PARAM;
    // SAFETY: the handle is the one that `run_mapper` passed, and the rest is a compiler's.
    unsafe {
        let decoder = &mut *handle.cast::<Decoder<'_>>();
        decoder.components += 1;
        decoder.add(RawItem {
            base,
            begin,
            size,
            kind: kind & !outer_only,
            name: Name::from_raw(name),
        });
    }
}
