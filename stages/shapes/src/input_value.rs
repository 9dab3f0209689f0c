//! Concrete inputs: numbers that are typed, or a NumPy file.

use std::fs::File;
use std::io::{BufReader, Read};
use std::path::Path;
use std::sync::Arc;

use npyz::{Endianness, NpyHeader, Order, TypeChar};
use tfx_model::{DType, Shape, Value};

const MAX_BYTES: u64 = 2 << 30;

/// NumPy's own limit, with the bytes that come before a header.
const LONGEST_HEADER: usize = 10_012;

const RECORDS: &str = "it holds records, not numbers";

#[derive(Clone, Debug)]
pub enum InputValue {
    /// Elements that take their type from the input, and as much of their shape as it has.
    Words {
        words: Vec<String>,
        /// The sizes that the brackets give, if they nest.
        nesting: Option<Vec<i64>>,
    },
    Array(Arc<Value>),
}

impl InputValue {
    /// Reads `4,32`, `[[1,2],[3,4]]` or `@file.npy`.
    pub fn parse(text: &str) -> Result<Self, String> {
        if let Some(path) = text.strip_prefix('@') {
            let array =
                read_npy(Path::new(path)).map_err(|error| format!("{path} cannot be read as a .npy file: {error}"))?;
            return Ok(Self::Array(Arc::new(array)));
        }
        let words = text.split(is_separator).filter(|word| !word.is_empty());
        Ok(Self::Words { words: words.map(Into::into).collect(), nesting: nesting(text)? })
    }

    /// The sizes that it has by itself: those of an array, or those of its brackets if they agree with `shape`.
    pub fn own_dims(&self, shape: &Shape) -> Option<&[i64]> {
        let agrees = |dims: &&[i64]| {
            let Some(sizes) = &shape.0 else { return true };
            sizes.len() == dims.len()
                && sizes.iter().zip(*dims).all(|(size, &given)| size.is_none_or(|size| size == given))
        };
        match self {
            Self::Array(value) => Some(&value.dims),
            Self::Words { nesting, .. } => nesting.as_deref().filter(agrees),
        }
    }

    /// The value for an input of this type, whose shape is known as far as `shape` says.
    pub fn fit(&self, dtype: DType, shape: &Shape) -> Result<Arc<Value>, String> {
        if dtype.size().is_none() {
            return Err(format!("a value of type {dtype} cannot be given"));
        }
        match self {
            Self::Array(value) if value.dtype == dtype => Ok(value.clone()),
            // NumPy makes 64-bit numbers unless told otherwise.
            Self::Array(value) => Value::parse(dtype, value.dims.clone(), value.words()).map(Arc::new),
            Self::Words { words, .. } => {
                let dims = self.own_dims(shape).map(Vec::from);
                let dims = dims.or_else(|| arrange(words.len() as i64, shape));
                let dims = dims.ok_or_else(|| format!("{} values do not fill its shape {shape}", words.len()))?;
                Value::parse(dtype, dims, words).map(Arc::new)
            }
        }
    }
}

/// The sizes that two or more levels of brackets give.
fn nesting(text: &str) -> Result<Option<Vec<i64>>, String> {
    const UNEVEN: &str = "its brackets are uneven. Close each one, and give each row as many values as the others";
    // By depth, the length of its lists. The depth of the text itself is 0.
    let mut lengths: Vec<Option<i64>> = vec![None];
    let (mut open, mut word_depth, mut is_in_word) = (vec![0], None, false);
    for character in text.chars() {
        let is_word = !is_separator(character);
        let starts_word = is_word && !is_in_word;
        is_in_word = is_word;
        if starts_word && word_depth.replace(open.len()).is_some_and(|depth| depth != open.len()) {
            return Err(UNEVEN.into());
        }
        if let Some(length) = open.last_mut().filter(|_| starts_word || "[(".contains(character)) {
            *length += 1;
        }
        match character {
            '[' | '(' => {
                open.push(0);
                lengths.resize(lengths.len().max(open.len()), None);
            }
            ']' | ')' => {
                let length = open.pop().filter(|_| !open.is_empty()).ok_or(UNEVEN)?;
                if lengths[open.len()].replace(length).is_some_and(|other| other != length) {
                    return Err(UNEVEN.into());
                }
            }
            _ => {}
        }
    }
    if open.len() > 1 || word_depth.is_some_and(|depth| depth < lengths.len()) {
        return Err(UNEVEN.into());
    }
    // `[1,2],[3,4]` has its outer brackets left out.
    lengths[0] = open.pop().filter(|&count| count > 1);
    Ok(Some(lengths.into_iter().flatten().collect::<Vec<_>>()).filter(|dims| dims.len() > 1))
}

fn is_separator(character: char) -> bool {
    ",[]()".contains(character) || character.is_whitespace()
}

/// The sizes at which `count` elements fill `shape`. Its last open size takes what is left.
fn arrange(count: i64, shape: &Shape) -> Option<Vec<i64>> {
    let Some(sizes) = &shape.0 else { return Some(if count == 1 { vec![] } else { vec![count] }) };
    let mut dims: Vec<i64> = sizes.iter().map(|size| size.unwrap_or(1)).collect();
    if let Some(open) = sizes.iter().rposition(Option::is_none) {
        dims[open] = (count as u64).checked_div(Shape::of(&dims).elements()?)? as i64;
    }
    (Shape::of(&dims).elements()? == count as u64).then_some(dims)
}

/// The crate allocates whatever length a header claims, and its time grows exponentially with the header's brackets.
fn read_header(file: &mut impl Read) -> Result<NpyHeader, Box<dyn std::error::Error>> {
    let mut start = [0; 12];
    file.read_exact(&mut start)?;
    let length = match start {
        [0x93, _, _, _, _, _, 1, _, low, high, ..] => 10 + usize::from(u16::from_le_bytes([low, high])),
        [0x93, .., a, b, c, d] => 12 + u32::from_le_bytes([a, b, c, d]) as usize,
        _ => start.len(),
    };
    if length > LONGEST_HEADER {
        return Err("its header is past NumPy's limit of 10000 bytes".into());
    }
    let mut header = Vec::from(start);
    file.take(length.saturating_sub(start.len()) as u64).read_to_end(&mut header)?;
    // That of a plain array has a dict and a tuple. One of dates has a unit too.
    if header[10..].iter().filter(|byte| b"([{".contains(byte)).count() > 4 {
        return Err(RECORDS.into());
    }
    Ok(NpyHeader::from_reader(header.as_slice())?)
}

fn read_npy(path: &Path) -> Result<Value, Box<dyn std::error::Error>> {
    let mut file = BufReader::new(File::open(path)?);
    let header = read_header(&mut file)?;
    let npyz::DType::Plain(element) = header.dtype() else { return Err(RECORDS.into()) };
    let bits = element.size_field().saturating_mul(8);
    let dtype = match element.type_char() {
        TypeChar::Bool => Some(DType::BOOL),
        TypeChar::Int => DType::parse(&format!("i{bits}")),
        TypeChar::Uint => DType::parse(&format!("u{bits}")),
        TypeChar::Float => DType::parse(&format!("f{bits}")),
        TypeChar::Complex => DType::parse(&format!("c{bits}")),
        _ => None,
    };
    let dtype = dtype.ok_or_else(|| format!("TensorFlow has no type for its elements, `{element}`"))?;
    if element.endianness() == Endianness::Big {
        return Err("it is big-endian. Save `array.astype(array.dtype.newbyteorder('<'))`".into());
    }
    if header.order() == Order::Fortran && header.shape().len() > 1 {
        return Err("it is in Fortran order. Save `numpy.ascontiguousarray(array)`".into());
    }
    let length = header.shape().iter().try_fold(element.size_field(), |bytes, &size| bytes.checked_mul(size));
    let length = length.filter(|&length| length <= MAX_BYTES).ok_or("it is past the limit of 2 GiB for an input")?;
    let mut bytes = Vec::new();
    if file.take(length).read_to_end(&mut bytes)? as u64 != length {
        return Err("it is truncated".into());
    }
    let dims = header.shape().iter().map(|&size| i64::try_from(size)).collect::<Result<_, _>>()?;
    Ok(Value { dtype, dims, bytes })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_header_cannot_cost_much() {
        let read = |text: &str| {
            let file = [b"\x93NUMPY\x01\0", &(text.len() as u16).to_le_bytes()[..], text.as_bytes()].concat();
            read_header(&mut file.as_slice()).map(|header| header.shape().to_vec()).map_err(|error| error.to_string())
        };
        assert_eq!(read("{'descr': '<f4', 'fortran_order': False, 'shape': (3, 2), }\n"), Ok(vec![3, 2]));
        assert_eq!(read(&"{(".repeat(60)), Err(RECORDS.into()));
        let claim = read_header(&mut b"\x93NUMPY\x02\0\xff\xff\xff\xff".as_slice());
        assert!(claim.err().unwrap().to_string().contains("limit of 10000 bytes"));
    }

    #[test]
    fn words_take_the_shape_of_their_input() {
        let fit = |text, shape: Shape| {
            InputValue::parse(text).unwrap().fit(DType::I32, &shape).map(|value| value.dims.clone())
        };
        assert_eq!(fit("4", Shape::UNKNOWN), Ok(vec![]));
        assert_eq!(fit("4", Shape::of(&[-1])), Ok(vec![1]));
        assert_eq!(fit("[[1, 2], [3, 4], [5, 6]]", Shape::of(&[-1, 2])), Ok(vec![3, 2]));
        assert_eq!(fit("[[1, 2], [3, 4]]", Shape::of(&[-1, -1])), Ok(vec![2, 2]));
        assert_eq!(fit("[[[1], [2], [3]]]", Shape::UNKNOWN), Ok(vec![1, 3, 1]));
        assert_eq!(fit("[[1, 2], [3, 4]]", Shape::of(&[-1])), Ok(vec![4]));
        assert_eq!(fit("[1, 2, 3], [4, 5, 6]", Shape::of(&[-1, -1])), Ok(vec![2, 3]));
        for uneven in ["[[1,2,3],[4]]", "[[1,2],3]", "[[1,2],[[],[]]]", "[1,2", "1,2]"] {
            assert!(InputValue::parse(uneven).unwrap_err().contains("uneven"), "{uneven}");
        }
        assert_eq!(fit("1,2,3", Shape::of(&[-1, 2])), Err("3 values do not fill its shape [?,2]".into()));
        assert!(fit("1", Shape::of(&[0, -1])).is_err());
    }
}
