"""The language of terms: formulas over signals, which are parsed to trees and computed on arrays."""
